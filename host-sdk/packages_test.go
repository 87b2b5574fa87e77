package hostsdk_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tierhost/tierhost/plugin"
)

// Each of these runs the op of the file that it is given, with no sandbox, and leaves its result in ../result.json.
var plainRunners = map[string][]string{
	"node":   {"-e", `import(path.resolve(process.argv[1])).then(async ({ op }) => fs.writeFileSync("../result.json", JSON.stringify(await op())))`},
	"python": {"-c", `import json, main; json.dump(main.op(None, None), open("../result.json", "w"))`},
}

// These are slow to load, and a stricter survey must not send them back into the call.
var loadedAhead = []string{"zod", "date-fns", "lodash", "winston", "jsdom", "numpy", "pandas", "pydantic", "sqlalchemy", "cryptography"}

var expectation = regexp.MustCompile(`^(?://|#) (logs|fails): (.*)`)

// `make packages` installs the packages in a folder, and names it in TIERHOST_TEST_PACKAGES.
func TestCommonPackages(t *testing.T) {
	installed := os.Getenv("TIERHOST_TEST_PACKAGES")
	if installed == "" {
		t.Skip("make packages runs it")
	}
	var quick struct{ Dependencies map[string]string }
	text, err := os.ReadFile("testdata/packages/package.json")
	if err != nil || json.Unmarshal(text, &quick) != nil {
		t.Fatal("cannot read package.json", err)
	}
	eachLanguage(t, func(t *testing.T, language string) {
		samples, err := txtar.ParseFile("testdata/packages/samples-" + language + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range samples.Files {
			name := strings.TrimSuffix(sample.Name, filepath.Ext(sample.Name))
			if testing.Short() && language == "node" && quick.Dependencies[name] == "" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				trySample(t, language, installed, sample)
			})
		}
	})
}

func trySample(t *testing.T, language, installed string, sample txtar.File) {
	entry, source, runtime := "main"+filepath.Ext(sample.Name), string(sample.Data), "node"
	if language == "python" {
		runtime = filepath.Join(installed, "python/bin/python3")
	}
	f := newProgram(t, entry, files{
		"server/" + entry: source, "plain/" + entry: source, "node_modules": "-> " + filepath.Join(installed, "node_modules"),
		"plugin.toml": "limits.sync_op_timeout_ms = 60000\ntiers." + language + ".runtime = '" + runtime + "'",
	})
	run := f.open().awaitSurvey().call("op", "null")
	if slices.Contains(loadedAhead, strings.TrimSuffix(sample.Name, filepath.Ext(sample.Name))) {
		f.expectWords(f.logged(), "the packages are loaded ahead")
	}
	switch expected := expectation.FindStringSubmatch(source); {
	case expected == nil:
	case expected[1] == "fails":
		f.expectError(run, plugin.CodeUpstreamFailed, expected[2])
		return
	default:
		f.expectWords(run.Logs, expected[2])
	}

	plain := exec.Command(runtime, append(plainRunners[language], entry)...)
	plain.Dir = f.path("plain")
	plain.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + plain.Dir, "TMPDIR=" + plain.Dir, "TZ=UTC", "LANG=C.UTF-8"}
	if output, err := plain.CombinedOutput(); err != nil {
		t.Fatalf("the sample fails without the sandbox: %v\n%s", err, output)
	}
	text, err := os.ReadFile(f.path("result.json"))
	f.check(err)
	var got, want any
	f.check(json.Unmarshal(text, &want))
	if want == nil || want == false {
		t.Fatalf("the sample returns %s, which shows nothing", text)
	}
	if json.Unmarshal(run.Result, &got) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %.500s, %v\nwant %.500s\nlogs: %.1000s", run.Result, run.Err, text, run.Logs)
	}
}

func TestKeysFromNativeCodeAreNotLoadedAhead(t *testing.T) {
	installed := os.Getenv("TIERHOST_TEST_PACKAGES")
	if installed == "" {
		t.Skip("make packages runs it")
	}
	for name, source := range map[string]string{
		"a salt": "import bcrypt\nvalue = bcrypt.gensalt().hex()",
		"a key":  "from cryptography.hazmat.primitives.ciphers.aead import AESGCM\nvalue = AESGCM.generate_key(128).hex()",
		"a key pair": "from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey\n" +
			"value = Ed25519PrivateKey.generate().private_bytes_raw().hex()",
		"numpy": "import numpy.random\nvalue = numpy.random.rand()",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newProgram(t, "main.py", files{"server/main.py": pyValue})
			f.run(filepath.Join(installed, "python/bin/python3"), "-m", "venv", "--without-pip", "--system-site-packages", ".venv")
			f.write(files{".venv/lib/python3.12/site-packages/p.py": source})
			f.open().awaitSurvey().expectAllDifferent(3)
		})
	}
}
