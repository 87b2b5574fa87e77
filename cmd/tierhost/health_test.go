package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const putNote = "def op(input, ctx): return ctx.records.put('global', 'notes', input['id'], {})['version']"

// fails runs a command that must fail, and returns all that it printed.
func (s *site) fails(args ...string) string {
	s.Helper()
	output, err := s.command(args...).CombinedOutput()
	if err == nil {
		s.Errorf("%v succeeded: %.300s", args, output)
	}
	return string(output[max(0, len(output)-2000):])
}

func TestAHostWhoseDataIsGoneRefusesWrites(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", putNote).start()
	for i, name := range []string{"", "/tierhost.db", "/tierhost.db-wal"} {
		input := fmt.Sprintf(`{"id": "%d"}`, i)
		s.expect(s.call("op", input), `200 {"result":1`)
		check(t, os.Rename(s.data+name, s.temp+"/away"))
		s.expectWords(s.call("op", input), "503 ", "tierhost.db was deleted, moved or replaced", "restart tierhost")
		s.expect(request("POST", s.AdminURL+"/api/runs", `{"op": "op"}`, "Authorization", "Bearer "+s.Token), "503 ")
		s.expect(s.admin("GET", "/api/ready"), "503 ")

		check(t, os.Rename(s.temp+"/away", s.data+name))
		s.expect(s.admin("GET", "/api/ready"), "200 ")
		s.expect(s.call("op", input), `200 {"result":2`)
	}
	check(t, os.RemoveAll(s.data))
	s.expect(s.call("op", `{"id": "last"}`), "503 ")
	stop(s.dev)
	s.expectWords(fmt.Sprint(s.dev.Stderr), "was deleted, moved or replaced")
}

func TestADamagedDatabaseIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", putNote)
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, `{"scope": "global", "collection": "notes", "id": "%04d", "data": {"text": "note %04[1]d %0500[1]d"}}`+"\n", i)
	}
	s.write("notes.jsonl", lines.String())
	check(t, s.command("records", "import", s.app+"/notes.jsonl").Run())
	output, err := s.command("doctor").Output()
	check(t, err)
	s.expectWords(string(output), `"database":{"checked":true}`)

	const pageSize = 4096
	path := s.data + "/tierhost.db"
	file, err := os.ReadFile(path)
	check(t, err)
	page := bytes.Index(file, []byte("note 1000 ")) / pageSize * pageSize
	clear(file[page : page+pageSize])
	check(t, os.WriteFile(path, file, 0o600))
	dev := []string{"dev", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}
	for _, command := range [][]string{{"doctor"}, {"records", "export"}, dev} {
		s.expectWords(s.fails(command...), path+" is damaged", "backup", ".recover")
	}

	check(t, os.WriteFile(path, []byte(strings.Repeat("not a database\n", 500)), 0o600))
	s.expectWords(s.fails("records", "list"), path+" is damaged")

	check(t, os.WriteFile(path, nil, 0o600))
	check(t, os.WriteFile(path+"-wal", []byte("the latest writes"), 0o600))
	s.expectWords(s.fails("doctor"), path+" is empty")
	stop(s.start().dev)
	s.expectWords(fmt.Sprint(s.dev.Stderr), path+" was empty", "backup")
	kept, err := os.ReadFile(path + "-wal.kept")
	check(t, err)
	s.expect(string(kept), "the latest writes")
}

func TestAHostRecoversFromACleanedTemporaryFolder(t *testing.T) {
	for language, source := range map[string]string{"node": "exports.op = () => 1", "python": "def op(input, ctx): return 1"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s := newScripted(t, language, source).start()
			for _, pattern := range []string{"/*", "/*/*", "/*/*/tierhost-tier-*", "/*/*/work/*", "/*/*/work/*/build/*", ""} {
				s.expect(s.call("op", "{}"), `200 {"result":1`)
				paths, err := filepath.Glob(s.temp + pattern)
				if err != nil || len(paths) == 0 {
					t.Fatalf("%s matches nothing: %v", pattern, err)
				}
				for _, path := range paths {
					s.await("the folder to be removed", func() bool { return os.RemoveAll(path) == nil })
				}
				// These are more calls than there are workers that had started before.
				inARow := 0
				s.await("calls to work again without "+pattern, func() bool {
					if inARow++; !strings.HasPrefix(s.call("op", "{}"), "200 ") {
						inARow = 0
					}
					return inARow == 20
				})
				s.expect(s.admin("GET", "/api/ready"), "200 ")
			}
			stop(s.dev)
			if left := s.scratchFolders(); len(left) > 0 {
				t.Errorf("it left %q", left)
			}
		})
	}
}
