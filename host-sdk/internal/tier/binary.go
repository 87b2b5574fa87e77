package tier

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

const maxBinaryBytes = 1 << 30

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// checkTrust refuses a binary that another user could have put there or changed.
func checkTrust(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	for _, path := range []string{target, filepath.Dir(target), filepath.Dir(path)} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		switch {
		case stat.Uid != 0 && int(stat.Uid) != os.Geteuid():
			return fmt.Errorf("%s belongs to another user, who can write it; chown it, or use `tierhost tiers install`",
				path)
		case info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && !isPrivateGroup(stat.Gid):
			return fmt.Errorf("other users can write %s; run `chmod go-w` on it", path)
		case path == target && info.Mode()&0o111 == 0:
			return errors.New("it is not executable; run `chmod +x` on it")
		}
	}
	return nil
}

// isPrivateGroup reports whether gid is the user's own group, which many systems create with the user's name.
func isPrivateGroup(gid uint32) bool {
	me, err := user.Current()
	if err != nil || me.Gid != strconv.Itoa(int(gid)) {
		return false
	}
	group, err := user.LookupGroupId(me.Gid)
	return err == nil && group.Name == me.Username
}

// hashBinary returns the SHA-256 of a file, and writes the bytes that it hashed to copyTo.
func hashBinary(path string, copyTo io.Writer) (string, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxBinaryBytes) {
		return "", errors.New("it is not a regular file of at most 1 GiB")
	}
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	hash := sha256.New()
	_, err = io.CopyBuffer(hashingWriter{hash, copyTo}, io.LimitReader(source, maxBinaryBytes), make([]byte, 512<<10))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// A hashingWriter hashes while it writes. Each takes about a tenth of a host's start.
type hashingWriter struct{ hash, to io.Writer }

func (w hashingWriter) Write(p []byte) (int, error) {
	var hashing sync.WaitGroup
	defer hashing.Wait()
	hashing.Go(func() { _, _ = w.hash.Write(p) }) // A hash never fails.
	return w.to.Write(p)
}

// copyBinary copies a binary into dir under a hidden name, and checks the copy.
// The host runs that copy, so overwriting the original cannot bypass the checks.
func copyBinary(source, dir string) (path, digest string, err error) {
	// A process forked meanwhile would hold the copy open for writing, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	file, err := os.CreateTemp(dir, ".tier-")
	if err == nil {
		digest, err = hashBinary(source, file)
		err = errors.Join(err, file.Chmod(0o755), file.Close())
	}
	syscall.ForkLock.RUnlock()
	if file == nil {
		return "", "", err
	}
	if err == nil {
		err = checkFormat(file.Name())
	}
	if err != nil {
		return "", "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), digest, nil
}

// checkFormat reports defects of an ELF file that would otherwise appear only as a crash.
func checkFormat(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	truncated := fmt.Errorf("it is truncated, at %d bytes; finish the copy, or build it again", info.Size())
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := file.ReadAt(magic, 0); err != nil {
		return truncated
	}
	if string(magic) != elf.ELFMAG {
		return nil // A script, or a format that only the kernel can check.
	}
	program, err := elf.NewFile(file)
	if err != nil {
		return truncated
	}
	if want, known := machines[runtime.GOARCH]; known && program.Machine != want {
		return fmt.Errorf("it is built for another architecture (%v); build it for %s/%s",
			program.Machine, runtime.GOOS, runtime.GOARCH)
	}
	for _, section := range program.Sections {
		if section.Type != elf.SHT_NOBITS && section.Offset+section.FileSize > uint64(info.Size()) {
			return truncated
		}
	}
	return nil
}
