package hostsdk_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func TestARunWaitsForItsJobs(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		child := s.begin(`["waitForSignal", "go"]`)
		s.reaches(child, "waiting")
		parent := s.begin(fmt.Sprintf(`["jobs.wait", %q, {"timeout": "1h"}], ["jobs.wait", %[1]q], ["jobs.wait", %[1]q],
			["try", ["jobs.wait", "run_absent"]]`, child))
		s.reaches(parent, "waiting")
		s.advance(time.Hour)
		s.await("the second wait", func() bool { return strings.Contains(s.api("GET", "/runs/"+parent, "").body, `"occurrence":2`) })
		s.api("POST", "/runs/"+child+"/signals/go", `{"payload": 7}`)
		const report = `{"error":null,"progress":null,"result":[7],"status":"completed"}`
		s.expectRun(parent, "completed", `[null,`+report+`,`+report+`,"not_found"]`, "*")
		s.replays(parent)

		// Another member can neither wait for a run nor cancel it.
		child = s.begin(`["waitForSignal", "go"]`)
		stranger := s.decode(s.api("POST", "/runs", fmt.Sprintf(`{"op": "flow", "member": "eve",
			"input": [["try", ["jobs.wait", %q]], ["step", "s", ["try", ["jobs.cancel", %[1]q]]]]}`, child)), 202).ID
		s.expectRun(stranger, "completed", `["not_found",["not_found"]]`, "*")
		parent = s.begin(fmt.Sprintf(`["jobs.wait", %q]`, child))
		s.gives(fmt.Sprintf(`["try", ["jobs.wait", %q]], ["jobs.cancel", %[1]q]`, child), `"bad_request",{"cancelled":true}`)
		s.expectWords(string(s.reaches(parent, "completed").Result), `"status":"cancelled"`)
		s.gives(fmt.Sprintf(`["jobs.cancel", %q]`, child), `{"cancelled":false}`)
	})
}

func TestProgressIsLiveAndAReplayDoesNotMoveItBack(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		id := s.begin(`["progress", 1], ["step", "s", ["progress", 2]], ["waitForSignal", "go"], ["step", "t", ["call", "meet"]], ["progress", {"n": 3}]`)
		s.reaches(id, "waiting")
		w := s.watch("dev", fmt.Sprintf(`["jobs.get", %q]`, id)).gets(`{"error":null,"progress":2,"result":null,"status":"waiting"}`)
		s.api("POST", "/runs/"+id+"/signals/go", "")
		proceed := <-s.meetings
		s.gives(fmt.Sprintf(`["jobs.get", %q]`, id), `{"error":null,"progress":2,"result":null,"status":"running"}`)
		close(proceed)
		for event := ""; !strings.Contains(event, `"completed"`); {
			event = w.next()
			s.expectWords(event, `!"progress":1`)
		}
		s.expectWords(s.api("GET", "/runs/"+id, "").body, `"progress":{"n":3}`)
		s.replays(id)
		s.gives(`["progress", 1], ["try", ["progress", `+text(70_000)+`]]`, `null,"payload_too_large"`)
	})
}

func TestPayloadsMustFitTheirSchemas(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	id := s.begin(`["waitForSignal", "paid"]`)
	s.reaches(id, "waiting")
	s.edit("terminus.json", `["cents"]`, `["euros"]`) // The run keeps its own manifest.
	s.gives(fmt.Sprintf(`["try", ["emit", "placed"]], ["try", ["emit", "placed", {}]], ["emit", "undeclared", 1], ["try", ["jobs.signal", %q, "paid", {"euros": 1}]]`, id),
		`"bad_request","bad_request",{"runs":[]},"bad_request"`)
	s.expectWords(string(s.do(`["emit", "placed", {"order": 1}]`)[0]), "run_")
	s.expectWords(s.api("POST", "/runs/"+id+"/signals/paid", "").body, "bad_request", "cents")
	s.api("POST", "/runs/"+id+"/signals/paid", `{"payload": {"cents": 1}}`)
	s.expectRun(id, "completed", `[{"cents":1}]`, "*")
}

func TestMembersFromSignInServices(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	for _, member := range []string{"ada+tag@example.com", "auth0|5f7c", `a/"b"\<c>%2F,'`, strings.Repeat("x", 200)} {
		got := s.post("run", `["member"], ["add", "a", 1], ["records.put", "installation", "notes", "a", 1], ["capsule.write", "f", "mine"]`, "X-Tierhost-Member: "+member)
		if names := decoded[struct{ Result [1][2]string }](t, []byte(got.body)).Result[0]; names != [2]string{member, "dev-" + member} {
			t.Errorf("%s is %q", member, names)
		}
		s.expectWords(s.api("GET", "/record?collection=notes&id=a&member="+url.QueryEscape(member), "").body, `"version":1`)
		s.expectWords(s.api("GET", "/file?path=f&member="+url.QueryEscape(member), "").body, "mine")
	}
	for _, member := range []string{"a b", "é", "a\tb", strings.Repeat("x", 201)} {
		s.expectError(s.callAs(member, "run", "[]"), plugin.CodeBadRequest, "printable ASCII")
	}
	var writes []string
	for n := range 120 {
		writes = append(writes, fmt.Sprintf(`["capsule.write", "%03d", ""]`, n))
	}
	s.callAs("a/a", "run", "["+strings.Join(writes, ",")+"]")
	page, err := s.host.Client().Files(t.Context(), "")
	s.check(err)
	page, err = s.host.Client().Files(t.Context(), page.NextCursor)
	s.check(err)
	s.expectWords(fmt.Sprint(page.Files[0]), "{a/a 099 0}")
}

func TestOneAppUsesBothTiers(t *testing.T) {
	t.Parallel()
	f := newApp(t, files{
		"terminus.json": manifest("node", "main.js", `"flow": {"durable": true}, "other": {"entrypoint": "server/other.js"},
			"report": {"entrypoint": "server/report.py"}`),
		"server/main.js": `exports.flow = async (_, ctx) => {
			const jobs = await ctx.step("start", () => ["report", "other", "report"].map((op) => ctx.jobs.start(op).id));
			return (await Promise.all(jobs.map((id) => ctx.jobs.wait(id)))).map((job) => job.result);
		};`,
		"server/other.js":  `exports.other = () => "node";`,
		"server/report.py": `def report(_, ctx): return "python"`,
		"tests/flow.json":  `{"calls": [{"op": "flow", "result": ["python", "node", "python"]}]}`,
	})
	deployed, err := hostsdk.Deploy(t.Context(), f.options, nil)
	if err != nil || deployed.Release != 1 || len(deployed.Tests) != 2 {
		t.Fatalf("%+v, %v", deployed, err)
	}
	f.options.Release = "test"
	b := (&bench{fixture: f}).open()
	f.check(f.host.Wait(t.Context()))
	if got := b.reaches(b.start("flow", "{}"), "completed").Result; string(got) != `["python","node","python"]` {
		t.Errorf("got %s", got)
	}
	for _, tier := range f.host.Tiers() {
		if tier.Needed != (tier.Name != "fake") || tier.Needed && (tier.State != "ready" || tier.Generation != 1) {
			t.Errorf("%+v", tier)
		}
	}

	f.options.Release = ""
	for old, c := range map[string][2]string{
		"def report":                       {"def absent", `the op "report" is declared, but server/report.py exports no such function`},
		`server/report.py"`:                {`server/reprot.py"`, "the entrypoint server/reprot.py does not exist"},
		`"entrypoint": "server/report.py"`: {`"language": "python"`, "no entrypoint of its own"},
	} {
		file := map[bool]string{true: "server/report.py", false: "terminus.json"}[old == "def report"]
		f.edit(file, old, c[0])
		report, err := hostsdk.Check(t.Context(), f.options, hostsdk.CheckOptions{})
		f.check(err)
		f.expectWords(fmt.Sprint(report.Problems), c[1])
		f.edit(file, c[0], old)
	}
}

func TestParityForbidsTheAdditions(t *testing.T) {
	t.Parallel()
	s := newShop(t, "node")
	s.write(files{"plugin.toml": "host.parity = true"})
	s.open()
	for _, order := range []string{
		`["transaction"]`, `["records.count", "global", "notes"]`, `["records.query", "global", "notes", {"prefix": "a"}]`,
		`["records.query", "global", "notes", {"range": {"n": {"gt": 1}}}]`, `["blobs.list"]`, `["capsule.list"]`, `["capsule.delete", "a"]`,
		`["progress", 1]`, `["jobs.cancel", "a"]`,
	} {
		s.gives(`["try", `+order+`]`, `"forbidden"`)
	}
	for _, got := range []answer{
		s.post("run", `["app error", "no"]`), s.post("live", "", "Accept: text/event-stream"), s.post("run", "", "X-Tierhost-Member: a|b"),
		s.upload("a", "text"), s.send("GET", s.door+"/_tierhost/client.js", ""),
	} {
		s.expectWords(got.body, `"forbidden"`, "parity is on")
	}
}

func TestSlipsAreNamed(t *testing.T) {
	t.Parallel()
	s := newShop(t, "node").open()
	s.expectWords(s.call("run", `[["emit", "plased"], ["records.count", "global", "notes", {"where": {"n": {"gte": 1}}}]]`).Logs,
		`did you mean "placed"`, "use range")
	s.expectWords(s.post("run", `["app error", "a", "b", 404]`).body, "third argument is {status, data}")
	s.expectRun(s.begin(`["jobs.wait", {"id": "a"}]`), "failed", "null", "*", "a run's id must be a string")
}
