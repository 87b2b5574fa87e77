package hostsdk_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func (b *bench) closeAtOnce() {
	ctx, cancel := context.WithCancel(b.Context())
	cancel()
	b.check(b.host.Close(ctx))
}

func (b *bench) database() *sql.DB {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: b.path(".tierhost/tierhost.db"), RawQuery: "_pragma=busy_timeout(10000)"}).String())
	if strings.HasPrefix(b.options.Database, "postgres:") {
		db, err = sql.Open("pgx", b.options.Database)
	}
	b.check(err)
	b.Cleanup(func() { _ = db.Close() })
	return db
}

func (b *bench) count(from string) (count int) {
	b.check(b.database().QueryRow("SELECT count(*) FROM " + from).Scan(&count))
	return count
}

func TestEveryCallIsRecorded(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps).open()
	run := b.callAs("ann", "plain", `{"calls": [["records.put","global","notes","a",1234567824702058496], ["capsule.read","none"]]}`)
	b.expectAnswer(b.api("GET", "/runs/"+run.ID, ""), 200,
		`"op":"plain","member":"ann","trigger":"sync","cause":{"kind":"call"},"status":"failed","error":{"code":"upstream_failed"`, `"tier_generation":1`, `!"program_version":""`,
		`"logs":"printed\n"`, `{"name":"records_put","args":{"collection":"notes","data":1234567824702058496,`, `"answer":{"version":1},"error":null,`,
		`"answer":null,"error":{"code":"not_found"`, `"duration_ms":`, `"truncated":[]`)
	b.expectAnswer(b.api("POST", "/runs/"+run.ID+"/cancel", ""), 409)

	b.write(files{"plugin.toml": "limits.run_record_bytes = 262144"})
	large := b.call("plain", `{"calls": [["records.put","global","notes","a",`+text(300_000)+`]]}`)
	if stored := b.show(large.ID); fmt.Sprint(stored.Truncated) != "[input result calls]" || stored.Status != "completed" || len(stored.Calls) > 1000 {
		t.Errorf("%.500v", fmt.Sprint(stored))
	}
	b.expectAnswer(b.api("GET", "/runs?limit=1", ""), 200, `"next_cursor":"`+large.ID, "!"+run.ID)
	b.expectAnswer(b.api("GET", "/runs?limit=1&after="+large.ID, ""), 200, `"next_cursor":null`, run.ID)
	for _, query := range []string{"limit=0", "status=done", "after=x"} {
		b.expectAnswer(b.api("GET", "/runs?"+query, ""), 400)
	}
}

func TestPruningKeepsWhatIsLiveOrDue(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps).open()
	const keyed = `{"op": "plain", "idempotency_key": "k"}`
	waiting, first := b.flow(`{"wait":"go"}`), b.decode(b.api("POST", "/runs", keyed), 202).ID
	b.expectRun(first, "completed", `["dev","background",{"kind":"manual"},{}]`, "")
	b.expectAnswer(b.api("POST", "/runs", `{"op": "plain", "idempotency_key": "k", "input": 1}`), 409, first)
	for i := range 3 {
		b.write(files{"server/edit": fmt.Sprint(i)})
		b.call("plain", "{}")
		b.finish(b.start("plain", "{}"))
	}
	b.write(files{"plugin.toml": "host.keep_runs = 1"})
	b.await("pruning", func() bool { return len(b.list("")) == 3 })
	// Of the versions, that of the waiting run and the last are left. They share two of their three files.
	if versions, blobs := b.count("(SELECT DISTINCT version FROM program_files) AS versions"), b.count("blobs"); versions != 2 || blobs != 3 || b.list("status=waiting")[0].ID != waiting {
		t.Errorf("%d versions, %d blobs", versions, blobs)
	}
	b.advance(29 * 24 * time.Hour)
	b.expectAnswer(b.api("POST", "/runs", keyed), 202, first)
	b.advance(2 * 24 * time.Hour)
	b.expectAnswer(b.api("POST", "/runs", keyed), 202, "!"+first)
}

func TestJobsAndEvents(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		b := newBench(t, language, flowOps).open()
		calls := func(member, calls string) hostsdk.Run { return b.callAs(member, "plain", `{"calls": [`+calls+`]}`) }
		const start = `["jobs.start","plain",{"n":1},{"idempotency_key":"k"}]`
		calls("ann", start+","+start+`, ["emit","ping",{"n":2}], ["emit","unheard"]`)
		job, heard := b.list("op=plain&status=")[0].ID, b.list("op=listener")[0].ID
		b.expectRun(job, "completed", `["ann","background",{"kind":"job"},{"n":1}]`, "")
		b.expectRun(heard, "completed", `["ann","background",{"event":"ping","kind":"event"},{"n":2}]`, "")
		get := fmt.Sprintf(`["jobs.get",%q]`, job)
		b.expectWords(string(calls("ann", get).Result), `{"error":null,"progress":null,"result":["ann",`, `"status":"completed"}`)
		b.expectError(calls("bob", get), plugin.CodeUpstreamFailed, "not_found")
		b.expectError(calls("bob", `["jobs.start","plain",{},{"member":"ann"}]`), plugin.CodeUpstreamFailed, "forbidden")
		b.expectError(calls("ann", `["jobs.start","plain",2,{"idempotency_key":"k"}]`), plugin.CodeUpstreamFailed, "[conflict 409]")
		system := b.decode(b.api("POST", "/runs", `{"op": "plain", "member": "system", "input": {"calls": [`+get+`, ["jobs.start","plain",{},{"member":"bob"}]]}}`), 202)
		b.reaches(system.ID, "completed")

		b.write(files{"plugin.toml": "host.parity = true"})
		b.expectError(calls("ann", start), plugin.CodeUpstreamFailed, "forbidden")
		b.expectError(calls("ann", `["emit","ping"]`), plugin.CodeUpstreamFailed, "forbidden")
		b.expectAnswer(b.api("POST", "/runs", `{"op": "flow"}`), 403)
		b.reaches(b.start("plain", "{}"), "completed")
	})
}

func TestEventsThatStartEachOtherAreCut(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps)
	b.write(files{"server/main.py": "def listener(i, ctx): ctx.emit('ping')"})
	b.open().start("listener", "{}")
	b.await("the chain to be cut", func() bool { return len(b.list("status=failed")) == 1 })
	if all := b.list(""); len(all) != 17 || !strings.Contains(all[0].Error.Message, "16 events deep") {
		t.Errorf("%d runs; the last: %+v", len(all), all[0])
	}
}

func TestBackgroundRunsHaveTheirOwnLimits(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps)
	b.write(files{"plugin.toml": "host.max_concurrent_runs = 1\nlimits.broker_calls_per_minute = 1\nlimits.background_calls_per_minute = 2"})
	first, second := b.open().start("plain", `{"calls": [["call","meet"], ["call","added",""]]}`), b.flow(`{"step":"a"}, {"step":"b"}, {"sleep":0}, {"step":"c","retry":{"max_attempts":1}}`)
	proceed := <-b.meetings
	b.expectResult(b.call("plain", "{}"), `["dev","sync",{"kind":"call"},{}]`)
	b.await("logs of a run that is running", func() bool { return b.show(first).Logs == "printed\n" })
	b.expectWords(b.show(second).Status, "queued")
	close(proceed)
	b.reaches(first, "completed")
	b.expectRun(second, "failed", "null", "a#1, b#1", "background_calls_per_minute")
}

func TestConcurrency(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", `"flow": {"durable": true, "concurrency": {"limit": 1, "key": "k"}}, "plain": {"concurrency": {"on_conflict": "skip"}}`).open()
	start := func(key string) string { return b.start("flow", `{"k": `+key+`, "do": [{"wait":"go"}]}`) }
	first, second, third, other := start("1"), start("1.0"), start("1"), start("2")
	b.reaches(first, "waiting")
	b.reaches(other, "waiting")
	b.api("POST", "/runs/"+second+"/cancel", "")
	b.expectWords(b.show(third).Status, "queued")
	b.api("POST", "/runs/"+first+"/signals/go", "")
	b.reaches(third, "waiting")

	holder := b.start("plain", `{"calls": [["call","meet"]]}`)
	b.expectWords(b.start("plain", "{}"), holder)
	close(<-b.meetings)
	b.reaches(holder, "completed")
	b.expectWords(b.start("plain", "{}"), "!"+holder)
}

func TestSchedules(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", `"nightly": {"triggers": [{"schedule": "0 3 * * *", "tz": "Europe/Paris"}]}`).open()
	fired := func(count int, slot string) {
		b.await("a slot", func() bool { return len(b.list("")) >= count })
		b.expectRun(b.list("")[0].ID, "completed", `["system","background",{"kind":"schedule","slot":"`+slot+`"},{}]`, "")
		if all := b.list(""); len(all) != count {
			t.Errorf("%d runs", len(all))
		}
	}
	b.await("the schedule to be stored", func() bool { return b.count("schedules") == 1 })
	b.advance(2 * time.Hour)
	fired(1, "2030-01-01T02:00:00Z")
	b.closeAtOnce()
	b.advance(3 * 24 * time.Hour)
	b.open()
	fired(2, "2030-01-04T02:00:00Z")
	b.reaches(b.start("nightly", "null"), "completed")
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", `"hook": {"triggers": [{"webhook": {"scheme": "github", "secret": "HOOK"}}]}, "plain": {"triggers": [{"webhook": {}, "member": "ann"}]}`).open()
	door := b.serve(b.host.Door(hostsdk.DoorOptions{Token: "door"}))
	const body = "{ \"b\":\t1,\r\n\"a\": 2 }\n"
	mac := hmac.New(sha256.New, []byte("hunter2"))
	mac.Write([]byte(body))
	deliver := func(body, delivery string) answer {
		return b.send("POST", door+"/hooks/hook", body, fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil)), "X-GitHub-Delivery: "+delivery, "Host: tunnel.test")
	}
	b.expectAnswer(deliver(body, "1"), 503, "HOOK")
	b.expectAnswer(b.api("PUT", "/secrets/HOOK", `{"value": "hunter2"}`), 200)
	b.expectAnswer(deliver(`{"a":2,"b":1}`, "1"), 401)
	id := b.decode(deliver(body, "1"), 202).ID
	b.expectRun(id, "completed", `["system","background",{"delivery":"1","kind":"webhook"},{"a":2,"b":1}]`, "")
	b.expectAnswer(deliver(body, "1"), 202, id)
	b.expectAnswer(deliver(body, "2"), 202, "!"+id)

	b.expectAnswer(b.send("POST", door+"/hooks/plain", "{}"), 401)
	b.expectAnswer(b.send("POST", door+"/hooks/plain", "{", "Authorization: Bearer door"), 400)
	b.expectRun(b.decode(b.send("POST", door+"/hooks/plain", "{}", "Authorization: Bearer door"), 202).ID, "completed", `["ann","background",{"delivery":"","kind":"webhook"},{}]`, "")
	b.expectError(b.call("hook", "{}"), plugin.CodeBadRequest, "background")
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps)
	b.useSQLite()
	b.open()
	b.expectAnswer(b.api("PUT", "/secrets/A", `{"value": "hunter2"}`), 200, "!hunter2")
	b.expectAnswer(b.api("PUT", "/secrets/A", `{"value": ["hunter2"]}`), 400, "!hunter2")
	b.expectAnswer(b.api("PUT", "/secrets/a%20b", `{"value": "x"}`), 400)
	b.expectAnswer(b.api("GET", "/secrets/A", ""), 405)
	b.expectAnswer(b.api("GET", "/secrets", ""), 200, `{"secrets":["A"]}`)
	b.closeAtOnce()
	stored, _ := filepath.Glob(b.path(".tierhost/*"))
	for _, file := range stored {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("%s holds the value", file)
		}
	}
	if info, err := os.Stat(b.path(".tierhost/secret.key")); err != nil || info.Mode() != 0o600 {
		t.Error(info, err)
	}

	b.options.SecretKey = strings.Repeat("ab", 32)
	b.open().expectAnswer(b.api("PUT", "/secrets/B", `{"value": "x"}`), 409, "TIERHOST_SECRET_KEY is not the one")
	b.expectAnswer(b.api("DELETE", "/secrets/A", ""), 200)
	b.expectAnswer(b.api("DELETE", "/secrets/A", ""), 404)
	b.expectAnswer(b.api("PUT", "/secrets/B", `{"value": "x"}`), 200)
}

func TestABrokenRunStopsNoOther(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps).open()
	var ids []string
	for range 3 {
		ids = append(ids, b.reaches(b.flow(`{"sleep":"1h"}`), "waiting").ID)
	}
	b.closeAtOnce()
	for i, damage := range []string{"status = 'cancelled', finished_at = 1", "status = 'dozing'"} {
		_, err := b.database().Exec("UPDATE runs SET "+damage+" WHERE id = $1", ids[i])
		b.check(err)
	}
	b.open().expectRun(ids[2], "completed", "[null]", "")
	b.expectWords(b.show(ids[0]).Problem, "cancelled with no stop intent")
	b.expectWords(b.reaches(ids[1], "needs_review").Error.Message, `"dozing" is not known`)
	b.expectAnswer(b.api("POST", "/runs/"+ids[1]+"/cancel", ""), 200)
}

func TestAWriteThatFailsIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps)
	b.useSQLite()
	b.open()
	// The last write of a start fails, as it would on a full disk.
	_, err := b.database().Exec("CREATE TRIGGER no_room BEFORE INSERT ON runs BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END")
	b.check(err)
	b.expectAnswer(b.api("POST", "/runs", `{"op": "plain", "idempotency_key": "k"}`), 500, "disk is full")
	if left := b.count("river_job") + b.count("run_keys") + b.count("run_details"); left > 0 {
		t.Errorf("%d rows were left", left)
	}
}
