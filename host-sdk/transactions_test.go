package hostsdk_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func TestTransactions(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language)
		s.write(files{"plugin.toml": "limits.records_installation_quota_bytes = 20\nlimits.transaction_bytes = 5000"})
		s.open().do(`["records.put", "global", "tasks", "a", {"n": 1}], ["records.put", "global", "tasks", "b", {"n": 2}]`)
		const both = `["records.count", "global", "tasks"], ["records.count", "installation", "notes"]`

		const writes = `["tx.put", "global", "tasks", "c", {"n": 0}], ["tx.put", "installation", "notes", "x", 1]`
		for _, kind := range []string{"transaction", "async transaction"} {
			failing := func(last string) string { return fmt.Sprintf(`["try", [%q, %s, %s]], %s`, kind, writes, last, both) }
			s.gives(failing(`["throw"]`), `"thrown",2,0`)
			s.gives(failing(`["tx.put", "installation", "notes", "y", `+text(30)+`]`), `"quota_exceeded",2,0`)
			s.gives(failing(`["tx.put", "global", "notes", "y", `+text(5000)+`]`), `"payload_too_large",2,0`)
			s.gives(failing(`["tx.delete", "global", "tasks", "a", {"version": 7}]`), `"version_conflict",2,0`)
			s.gives(failing(`["tx.get", "global", "undeclared", "y"]`), `"forbidden",2,0`)
			for _, other := range []string{`["records.get", "global", "notes", "y"]`, `["jobs.start", "run"]`, `["progress", 1]`, `["transaction"]`} {
				s.gives(failing(other), `"bad_request",2,0`)
			}
		}
		s.expectError(s.call("run", `[["transaction", `+writes+`, ["exit"]]]`), plugin.CodeUpstreamFailed)
		s.gives(both, `2,0`)

		run := s.call("run", `[["async transaction", `+writes+`, ["tx.delete", "global", "tasks", "a"], ["tx.get", "global", "tasks", "a"],
			["tx.query", "global", "tasks", {"sort": "n"}], ["tx.count", "global", "tasks", {"range": {"n": {"lt": 2}}}]], `+both+`]`)
		s.expectResult(run, `[[{"version":1},{"version":1},{"deleted":true},{"doc":null,"found":false,"version":0},`+
			`{"documents":[{"data":{"n":0},"doc":"c","version":1},{"data":{"n":2},"doc":"b","version":1}],"next_cursor":null},1],2,1]`)
		s.replays(run.ID)
	})
}

func TestRangesPrefixesAndCounts(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		for id, n := range map[string]string{"a1": "4", "a2": "5", "b1": "6.5", "b2": `"7"`, "c": "null"} {
			s.do(fmt.Sprintf(`["records.put", "global", "notes", %q, {"n": %s}]`, id, n))
		}
		count := func(options string) string { return `["try", ["records.count", "global", "notes", ` + options + `]]` }
		for options, want := range map[string]string{
			`{}`: "5", `{"range": {"n": {"gt": 4}}}`: "2", `{"range": {"n": {"lt": "8"}}}`: "1", `{"range": {"n": {"gt": null}}}`: "5",
			`{"prefix": "a", "range": {"n": {"gte": 5, "lte": 9}}}`: "1", `{"prefix": "b", "where": {"n": "7"}}`: "1",
			`{"range": {"n": {"gt": 1, "lt": "9"}}}`: `"bad_request"`, `{"range": {"n": {"$gt": 1}}}`: `"bad_request"`,
			`{"range": {"n": {"gt": 1}, "m": {"gt": 1}}}`: `"bad_request"`, `{"range": {"n": 5}}`: `"bad_request"`,
			`{"range": {"n": {"gt": [1]}}}`: `"bad_request"`, `{"prefix": 7}`: `"bad_request"`,
		} {
			s.gives(count(options), want)
		}
		run := s.call("run", "["+count(`{"where": {"n": {"$gt": 5}}}`)+","+count(`{"where": {"m": {"$gt": 5}}}`)+"]")
		s.expectResult(run, "[0,0]")
		if strings.Count(run.Logs, "use range") != 1 {
			t.Errorf("the logs are %q", run.Logs)
		}
		s.expectWords(s.api("GET", `/records?collection=notes&prefix=b&range={"n":{"gt":4}}`, "").body, `"b1"`, `!"a2"`, `!"b2"`)
	})
}

// rival keeps changing a record until the returned function is called.
func (s *shop) rival(id string) (stop func()) {
	done := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-done:
				return
			default:
				s.api("PUT", "/record?collection=notes&id="+id, fmt.Sprintf(`{"data": %d}`, n))
			}
		}
	})
	return func() { close(done); writing.Wait() }
}

func TestConflictsAreBoundedAndCostNoCalls(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language)
		s.write(files{"plugin.toml": "limits.broker_calls_per_minute = 5\nlimits.transaction_attempts = 4"})
		defer s.open().rival("hot")()
		var run hostsdk.Run
		s.await("four conflicts in a row", func() bool {
			run = s.call("run", `[["transaction", ["add", "hot", 1], ["pause", 30]]]`)
			return run.Err != nil
		})
		s.expectError(run, plugin.CodeUpstreamFailed, "conflict 409", "4 times in a row", "transaction_attempts")
		s.replays(run.ID)
	})
}

func TestAStepsTransactionTakesEffectOnce(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		// The first transaction throws in the first attempt only, which must not give it the second one's result.
		id := s.begin(`["step", "s", ["try", ["transaction", ["add", "a", 1], ["throw", 1]]],
			["transaction", ["add", "b", 1], ["tx.get", "global", "notes", "b"], ["date"]], ["records.put", "global", "notes", "b", 50], ["throw", 2]]`)
		run, _ := s.finish(id)
		s.expectWords(s.api("GET", "/runs/"+id, "").body, `"attempts":3`, `[[null,null],[null,{"doc":1,"found":true,"version":1},{"$type":"`)
		s.gives(`["expect", "a", 1], ["expect", "b", 50]`, "null,null")
		if language == "node" { // Python's date is no JSON result.
			s.expectWords(run.Status, "completed")
			s.replays(id)
		}
	})
}

// A ledger is the model of some records: their numbers, by "scope/id".
type ledger map[string]int

// A move is one call of tx, as an order and as a function of the model.
type move struct {
	order string
	apply func(ledger) (answer string)
}

func randomMove(random *rand.Rand) move {
	scope, id := []string{"global", "global", "installation"}[random.IntN(3)], string("abcd"[random.IntN(4)])
	key, n := scope+"/"+id, random.IntN(1000)
	above := func(l ledger) (found []string) {
		for _, key := range slices.Sorted(maps.Keys(l)) {
			if id, inScope := strings.CutPrefix(key, scope+"/"); inScope && l[key] >= n/2 {
				found = append(found, fmt.Sprint(id, l[key]))
			}
		}
		return found
	}
	order := func(call, args string) string { return fmt.Sprintf(`["tx.%s", %q, "tasks", %s]`, call, scope, args) }
	within := fmt.Sprintf(`{"range": {"n": {"gte": %d}}}`, n/2)
	return []move{
		{order("get", `"`+id+`"`), func(l ledger) string { return fmt.Sprint(l[key]) }},
		{order("query", within), func(l ledger) string { return fmt.Sprint(above(l)) }},
		{order("count", within), func(l ledger) string { return fmt.Sprint(len(above(l))) }},
		{order("put", fmt.Sprintf(`%q, {"n": %d}`, id, n+1)), func(l ledger) string { l[key] = n + 1; return "" }},
		{order("put", fmt.Sprintf(`%q, {"n": %d}`, id, n+1)), func(l ledger) string { l[key] = n + 1; return "" }},
		{order("delete", `"`+id+`"`), func(l ledger) string { had := l[key] > 0; delete(l, key); return fmt.Sprint(had) }},
	}[random.IntN(6)]
}

// observed puts an answer in the model's terms.
func observed(t *testing.T, answer json.RawMessage) string {
	type doc struct{ N int }
	if answer[0] != '{' {
		return string(answer)
	}
	got := decoded[struct {
		Found, Deleted *bool
		Doc            doc
		Documents      *[]struct {
			Doc  string
			Data doc
		}
	}](t, answer)
	var listed []string
	switch {
	case got.Found != nil:
		return fmt.Sprint(got.Doc.N)
	case got.Deleted != nil:
		return fmt.Sprint(*got.Deleted)
	case got.Documents == nil:
		return ""
	}
	for _, record := range *got.Documents {
		listed = append(listed, fmt.Sprint(record.Doc, record.Data.N))
	}
	return fmt.Sprint(listed)
}

type history struct {
	moves   []move
	answers []string
}

// explains reports whether some order of the transactions gives all their answers, and ends in the final state.
func explains(state ledger, transactions []history, final ledger) bool {
	for i, next := range transactions {
		after := maps.Clone(state)
		var answers []string
		for _, m := range next.moves {
			answers = append(answers, m.apply(after))
		}
		if slices.Equal(answers, next.answers) && explains(after, slices.Concat(transactions[:i], transactions[i+1:]), final) {
			return true
		}
	}
	return len(transactions) == 0 && maps.Equal(state, final)
}

func TestTransactionsAreSerializable(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, first, second *shop) {
		random, state := rand.New(rand.NewPCG(1, 2)), ledger{}
		for round := range 30 {
			transactions := make([]history, 5)
			results := make([]hostsdk.Run, len(transactions))
			var running sync.WaitGroup
			for i := range transactions {
				var orders []string
				for range 2 + random.IntN(3) {
					m := randomMove(random)
					transactions[i].moves = append(transactions[i].moves, m)
					orders = append(orders, m.order, fmt.Sprintf(`["pause", %d]`, random.IntN(8)))
				}
				running.Go(func() {
					results[i] = []*shop{first, second}[i%2].call("run", `[["transaction", `+strings.Join(orders, ",")+`]]`)
				})
			}
			running.Wait()
			for i, run := range results {
				if run.Err != nil {
					t.Fatal(run.Err)
				}
				for pair := range slices.Chunk(decoded[[][]json.RawMessage](t, run.Result)[0], 2) {
					transactions[i].answers = append(transactions[i].answers, observed(t, pair[0]))
				}
			}
			final := ledger{}
			for _, scope := range []string{"global", "installation"} {
				for record := range strings.FieldsSeq(strings.Trim(observed(t, first.do(`["records.query", "` + scope + `", "tasks"]`)[0]), "[]")) {
					final[scope+"/"+record[:1]] = decoded[int](t, []byte(record[1:]))
				}
			}
			if !explains(state, transactions, final) {
				t.Fatalf("round %d: no serial order leads from %v to %v with %v", round, state, final, transactions)
			}
			state = final
		}
	})
}

func TestAFunctionThatSawHalfOfATransactionDoesNotFail(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	s.do(`["add", "a", 1], ["add", "b", 1]`)
	s.edit("server/main.py", "live = flow", `def torn(_, ctx):
    def compare(tx):
        first = tx.get("global", "notes", "a")["doc"]
        time.sleep(0.02)
        assert first == tx.get("global", "notes", "b")["doc"]
    return ctx.records.transaction(compare)
live = torn
flow`)
	s.underLoad(2, "live", "null", func(run hostsdk.Run) { s.expectResult(run, "null") }, func() {
		for range 20 {
			s.do(`["transaction", ["add", "a", 1], ["add", "b", 1]]`)
		}
	})
}
