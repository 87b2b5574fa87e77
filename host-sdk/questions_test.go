package hostsdk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// question waits for the one question that is open to have a text.
func (m *modelled) question(text string) (open api.Question) {
	m.Helper()
	m.await("the question "+text, func() bool {
		list, err := m.host.Client().Questions(m.Context(), "")
		if m.check(err); len(list.Questions) == 1 {
			open = list.Questions[0]
		}
		return open.Question == text
	})
	return open
}

func (m *modelled) reply(id, answer string, status int, words ...string) {
	m.Helper()
	got := m.api("POST", "/questions/"+id, `{"answer": `+answer+`}`)
	m.decode(got, status)
	m.expectWords(got.body, words...)
}

func TestQuestions(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		m := newModelled(t, language, "openai-chat", "limits.question_bytes = 1000")
		m.check(m.host.Client().SetSecret(t.Context(), "OTHER", api.SetSecretRequest{Value: "a-second-secret"}))
		id := m.start("asks", fmt.Sprintf(`{"questions": [["How many?", {"schema": {"type": "integer"}}], [%q, {}], ["Still there?", {"timeout": "1d"}], ["How many?", {}]]}`,
			"Is\na-second-secret right?"))
		first := m.question("How many?")
		if first.Run != id || first.Op != "asks" || string(first.Schema) != `{"type":"integer"}` || first.ExpiresAt != nil {
			t.Errorf("got %+v", first)
		}
		m.follow("").until("snapshot", `"questions":1,`)
		m.reply(first.ID, `"many"`, 400, "got string, want integer")
		m.reply(first.ID, "null", 400, "timeout")
		m.reply("qst_none", "1", 404)
		m.reply(first.ID, "3", 200)
		m.reply(first.ID, "4", 409, "answered already")

		second := m.question("Is\n[masked:OTHER] right?")
		m.reaches(id, "waiting")
		m.check(m.host.Close(t.Context()))
		m.open()
		m.reply(second.ID, "false", 200)
		third := m.question("Still there?")
		m.advance(25 * time.Hour)
		m.reply(third.ID, "1", 409, "expired")
		m.reply(m.question("How many?").ID, `{"n": 1}`, 200)
		m.expectResultOf(id, `[3,false,null,{"n":1}]`)
		if steps := m.record(id).Steps; steps[2].Kind != "question" || steps[2].Outcome != "timed_out" {
			t.Errorf("got %+v", steps)
		}
		m.expectReplay(id)

		t.Log("a run that is cancelled, and mistakes")
		id = m.start("asks", `{"questions": [["Sure?", {}]]}`)
		withdrawn := m.question("Sure?")
		m.check(m.host.Client().CancelRun(t.Context(), id))
		m.reply(withdrawn.ID, "1", 409, "withdrawn")
		for question, words := range map[string]string{
			`[5, {}]`: "must be a text", `[" ", {}]`: "must be a text", `["?", {"timeout": "soon"}]`: "not a duration",
			`["?", {"schema": {"type": "text"}}]`: "correct the schema", `[` + text(2000) + `, {}]`: "limits.question_bytes",
		} {
			m.expectRun(m.start("asks", `{"questions": [`+question+`]}`), "failed", "null", "", words)
		}
		m.expectWords(m.api("GET", "/questions", "").body, `{"questions":[]}`)
		m.decode(m.api("GET", "/questions?after=%00", ""), 400)
	})
}

func TestAReplayAnswersInTheSameOrder(t *testing.T) {
	t.Parallel()
	m := newModelled(t, "node", "openai-chat", "")
	id := m.start("asks", `{"together": ["A?", "B?"]}`)
	m.reaches(id, "waiting")
	m.reply(m.record(id).Questions[1].ID, "1", 200)
	m.await("the first answer", func() bool { return m.record(id).Steps[1].FinishedAt != nil })
	m.reply(m.question("A?").ID, "2", 200)
	m.expectResultOf(id, "[2,1]")
	m.expectReplay(id)
}
