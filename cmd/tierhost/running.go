package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

const (
	hostFileName = "host.json"
	// lookTimeout bounds a request that the host answers at once.
	lookTimeout = 5 * time.Second
	// requestTimeout is longer than all the steps of starting a tier may take.
	requestTimeout = 2 * time.Minute
)

// A runningHost is what a host tells of itself, in its ready line and in host.json.
type runningHost struct {
	URL       string `json:"url"`
	AdminURL  string `json:"admin_url"`
	Token     string `json:"token"`
	PID       int    `json:"pid"`
	DoorToken string `json:"door_token,omitempty"`
}

// hostFile names its folder, as a copy of the app has a copy of the file but no host.
type hostFile struct {
	runningHost
	DataDir string `json:"data_dir"`
	hostsdk.Identity
	Release string `json:"release,omitempty"` // The app that `serve` was given.
}

// publish writes host.json in one step, for this user's eyes only.
func (h runningHost) publish(dataDir string, id hostsdk.Identity, release string) (withdraw func(), err error) {
	file, err := os.CreateTemp(dataDir, hostFileName+".")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dataDir, hostFileName)
	if err = errors.Join(json.NewEncoder(file).Encode(hostFile{h, dataDir, id, release}), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()))
	}
	return func() {
		// The next host may have claimed the directory already. A stale file does no harm.
		if current, err := readHostFile(dataDir); err == nil && current.PID == h.PID {
			_ = os.Remove(path)
		}
	}, nil
}

func readHostFile(dataDir string) (*hostFile, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, hostFileName))
	if err != nil {
		return nil, err
	}
	var file hostFile
	if json.Unmarshal(text, &file) != nil || file.PID <= 0 {
		return nil, fs.ErrNotExist // No host wrote this.
	}
	here, hereErr := os.Stat(dataDir)
	there, thereErr := os.Stat(file.DataDir)
	if hereErr != nil || thereErr != nil || !os.SameFile(here, there) {
		return nil, fs.ErrNotExist
	}
	return &file, nil
}

// findHost returns the host that serves the data directory and its tiers. It returns nil if none does, or if another database or app was asked for.
func (c *cli) findHost(ctx context.Context) (*runningHost, []hostsdk.Tier, error) {
	file, tiers, err := c.hostOfDataDir(ctx)
	if file == nil || c.options.Release != "" && c.options.Release != file.Release {
		return nil, nil, err
	}
	id, idErr := hostsdk.Identify(c.options)
	if idErr != nil || id.Database != file.Database && c.namesDatabase() || id.App != "" && file.App != "" && id.App != file.App {
		return nil, nil, idErr
	}
	return &file.runningHost, tiers, err
}

func (c *cli) namesDatabase() bool { return c.options.Database+os.Getenv("TIERHOST_DATABASE") != "" }

// checkSameDatabase keeps a command that opens the data itself from missing the database that the running host was given.
func (c *cli) checkSameDatabase(ctx context.Context) error {
	file, _, _ := c.hostOfDataDir(ctx) // One that does not answer still has its database.
	if id, err := hostsdk.Identify(c.options); file != nil && err == nil && id.Database != file.Database && !c.namesDatabase() {
		return usageError("the running host uses %s, and the settings name %s; say which with --database or TIERHOST_DATABASE", file.Database, id.Database)
	}
	return nil
}

func (c *cli) hostOfDataDir(ctx context.Context) (*hostFile, []hostsdk.Tier, error) {
	anywhere := c.options
	anywhere.Release = "any" // The folder of `serve` has no manifest.
	located, err := anywhere.Locate()
	if err != nil {
		return nil, nil, err
	}
	dataDir := located.DataDir
	host, err := readHostFile(dataDir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && syscall.Kill(host.PID, 0) == syscall.ESRCH {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	// A host that was killed leaves its file, and another may have its pid or its port by now.
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	tiers, err := host.tiers(ctx, http.MethodGet, "/api/tiers")
	if errors.Is(err, syscall.ECONNREFUSED) || err != nil && plugin.AsError(err).Code == plugin.CodeUnauthorized {
		return nil, nil, nil
	}
	if c.options.ConfigFile != "" && err == nil {
		note("A host is running, and its own settings apply, not those of --config.\n")
	}
	return host, tiers, err
}

// needHost is findHost for a command that cannot do without one.
func (c *cli) needHost(ctx context.Context) (*runningHost, []hostsdk.Tier, error) {
	host, tiers, err := c.findHost(ctx)
	if err == nil && host == nil {
		err = plugin.Errorf(plugin.CodeUnavailable, "no host is running for this app; start one with `tierhost dev`, or name its --app or --data")
	}
	return host, tiers, err
}

func (h *runningHost) tiers(ctx context.Context, method, path string) ([]hostsdk.Tier, error) {
	var answer struct{ Tiers []hostsdk.Tier }
	err := h.api(ctx)(method, path, nil, &answer)
	return answer.Tiers, err
}

// open makes a request through no proxy, and follows no redirect. The caller closes the body, unless there is an error.
func (h *runningHost) open(ctx context.Context, method, url string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, h.silence(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	var failure struct{ Error *plugin.Error }
	if json.NewDecoder(response.Body).Decode(&failure) == nil && failure.Error != nil {
		return response, failure.Error
	}
	return nil, plugin.Errorf(plugin.CodeUnavailable, "%s answered %s, and not as a host does", url, response.Status)
}

func (h *runningHost) silence(cause error) error {
	return fmt.Errorf("%w: %w", plugin.Errorf(plugin.CodeUnavailable, "the host (pid %d) does not answer", h.PID), cause)
}

// send makes a request, and decodes the answer or returns its error.
func (h *runningHost) send(ctx context.Context, method, url string, header http.Header, body io.Reader, answer any) (http.Header, error) {
	response, err := h.open(ctx, method, url, header, body)
	if response == nil {
		return nil, err
	}
	if err == nil {
		defer response.Body.Close()
		if err = json.NewDecoder(response.Body).Decode(answer); err != nil {
			err = h.silence(err)
		}
	}
	return response.Header, err
}

func (h *runningHost) adminHeader() http.Header {
	return http.Header{"Authorization": {"Bearer " + h.Token}, "Content-Type": {"application/json"}}
}

// consoleURL signs a browser in.
func (h *runningHost) consoleURL() string { return h.AdminURL + "/?token=" + url.QueryEscape(h.Token) }
