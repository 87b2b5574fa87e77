package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/client"
)

const hostFileName = "host.json"

// A runningHost says how to reach a host. It is the host's ready line, and part of host.json.
type runningHost struct {
	URL       string `json:"url"`
	AdminURL  string `json:"admin_url"`
	Token     string `json:"token"`
	PID       int    `json:"pid"`
	DoorToken string `json:"door_token,omitempty"`
	// GroupURL is set for one of a host's several apps. It is the admin address of the host as a whole.
	GroupURL string `json:"group_url,omitempty"`
}

// app returns the addresses of one of the host's apps.
func (h runningHost) app(name string) *runningHost {
	h.GroupURL, h.AdminURL = h.AdminURL, h.AdminURL+"/apps/"+hostsdk.Label(name)
	if h.URL != "" {
		h.URL = (&hostsdk.Listeners{URL: h.URL}).AppURL(name)
	}
	return &h
}

// isRemote reports whether the host was named by its URL, so that its pid and its door are not known.
func (h *runningHost) isRemote() bool { return h.PID == 0 }

func (h *runningHost) client() *client.Client {
	config := client.Config{URL: h.AdminURL, Token: h.Token}
	if !h.isRemote() {
		config.Name = fmt.Sprintf("the host (pid %d)", h.PID)
	}
	return client.New(config)
}

// consoleURL returns the URL that signs a browser in.
func (h *runningHost) consoleURL() string { return h.AdminURL + "/?token=" + url.QueryEscape(h.Token) }

// A hostFile is the content of host.json, by which other commands find the host of a data directory.
type hostFile struct {
	runningHost
	// DataDir reveals a file that was copied along with the app. The copy has no host.
	DataDir string `json:"data_dir"`
	hostsdk.Identity
	Release string `json:"release,omitempty"` // The app that `serve` was given.
}

// newHostFile takes options that have been located.
func newHostFile(host runningHost, options hostsdk.Options, identity hostsdk.Identity) *hostFile {
	return &hostFile{runningHost: host, DataDir: options.EnvDataDir(), Identity: identity, Release: options.Release}
}

// write replaces host.json atomically. Only this user can read it, whatever the mode of an earlier file.
func (f *hostFile) write() error {
	pending, err := renameio.NewPendingFile(filepath.Join(f.DataDir, hostFileName),
		renameio.WithTempDir(f.DataDir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := json.NewEncoder(pending).Encode(f); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// remove deletes host.json, unless the next host has already replaced it.
func (f *hostFile) remove() {
	if current, err := readHostFile(f.DataDir); err == nil && current.PID == f.PID {
		_ = os.Remove(filepath.Join(f.DataDir, hostFileName)) // A stale file does no harm.
	}
}

// readHostFile returns [fs.ErrNotExist] unless a host wrote the file for this very directory.
func readHostFile(dataDir string) (*hostFile, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, hostFileName))
	if err != nil {
		return nil, err
	}
	var file hostFile
	if json.Unmarshal(text, &file) != nil || file.PID <= 0 {
		return nil, fs.ErrNotExist
	}
	here, hereErr := os.Stat(dataDir)
	there, thereErr := os.Stat(file.DataDir)
	if hereErr != nil || thereErr != nil || !os.SameFile(here, there) {
		return nil, fs.ErrNotExist
	}
	return &file, nil
}
