package config

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/base/duration"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/records/database"
)

var (
	hostName  = regexp.MustCompile(`^((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?$`)
	publicURL = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?$`)
	digest    = regexp.MustCompile(`^([0-9a-f]{64})?$`)
)

// checkString returns the normalized value, or advice on how to fix it. Paths are relative to dir.
func checkString(rule, value, dir string) (normalized, fix string) {
	lower := strings.ToLower(value)
	switch rule {
	case "address":
		if _, _, ok := splitAddress(value); !ok {
			return "", `give host:port, such as "127.0.0.1:8470"`
		}
	case "destination":
		host, port, ok := splitAddress(lower)
		if !ok || !hostName.MatchString(lower) || strings.Contains(host, "*") || port == 0 {
			return "", `give host:port with no scheme or path, such as "localhost:3000"`
		}
		return lower, ""
	case "host":
		if !hostName.MatchString(lower) {
			return "", `give a host name with no scheme or path, such as "app.test" or "*.app.test"`
		}
		return lower, ""
	case "public url":
		if value != "" && !publicURL.MatchString(value) {
			return "", `give the door's URL as a browser reaches it, with no query, such as "https://app.example.com"`
		}
		return strings.TrimRight(value, "/"), ""
	case "database":
		if _, err := database.NameOf(value); err != nil && value != "" {
			return "", err.Error()
		}
	case "duration":
		if parsed, ok := duration.ParseText(value); !ok || parsed == 0 {
			return "", `give a time above zero, such as "30s", "10m" or "1h30m"`
		}
	case "sandbox":
		if modes := []string{SandboxRequired, SandboxBestEffort, SandboxOff}; !slices.Contains(modes, value) {
			return "", userfile.Suggest(value, modes)
		}
	case "mode":
		if modes := []string{"pool", "fork", "rewind"}; value != "" && !slices.Contains(modes, value) {
			return "", userfile.Suggest(value, modes)
		}
	case "sha256":
		if !digest.MatchString(lower) {
			return "", "give the 64 hex digits that `tierhost tiers list --json` shows"
		}
		return lower, ""
	case "path":
		if value == "" {
			return "", `give a path; "." is the folder of this file`
		}
		return absolute(value, dir), ""
	case "optional path":
		if value != "" {
			return absolute(value, dir), ""
		}
	case "static file":
		name := strings.TrimPrefix(value, "/")
		if value != "" && (!filepath.IsLocal(name) || strings.Contains(value, `\`)) {
			return "", `give a path within static_dir, such as "index.html"`
		}
		return name, ""
	case "program":
		if strings.Contains(value, "/") {
			return absolute(value, dir), ""
		}
	}
	return value, ""
}

func splitAddress(address string) (host string, port uint64, ok bool) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.ParseUint(portText, 10, 16)
	}
	return host, port, err == nil
}

func absolute(path, dir string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
