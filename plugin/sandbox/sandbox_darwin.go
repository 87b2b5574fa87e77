package sandbox

import (
	"os"
	"slices"
	"syscall"
)

// macOS accepts memory limits without enforcing them, or refuses to set them.
const limitsMemory = false

const sandboxExec = "/usr/bin/sandbox-exec"

// systemPaths hold what any runtime needs: libraries, frameworks and time zones.
var systemPaths = []string{
	"/usr/lib", "/System/Library", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple/usr/lib",
	"/private/var/db/dyld", "/private/var/db/timezone", "/usr/share/zoneinfo", "/usr/share/icu", "/usr/share/locale",
	"/opt/homebrew/Cellar", "/usr/local/Cellar", "/opt/local/lib", "/nix/store", "/etc/apache2/mime.types",
	"/dev/urandom", "/dev/random", "/dev/zero",
}

func executable() (string, error) { return os.Executable() }

func processAttributes() *syscall.SysProcAttr { return nil }

func mechanism() string {
	if !hasSeatbelt() {
		return "no Seatbelt"
	}
	return "Seatbelt"
}

// Limitation says why a confined process may be unable to read a folder that it is allowed to, or returns "".
func Limitation(string) string { return "" }

func hasSeatbelt() bool {
	_, err := os.Stat(sandboxExec)
	return err == nil
}

// execConfined replaces the process with the program, by way of sandbox-exec.
// It returns only on failure.
func execConfined(policy Policy, argv []string) error {
	if err := setLimits(policy.limits()); err != nil {
		return err
	}
	if policy.LimitsOnly || !hasSeatbelt() {
		return syscall.Exec(argv[0], argv, os.Environ())
	}
	return syscall.Exec(sandboxExec, slices.Concat([]string{sandboxExec}, seatbeltArgs(policy, argv[0]), argv), os.Environ())
}
