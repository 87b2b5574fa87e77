package admin

import (
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

func (a *admin) call(r *request) (any, error) {
	body := api.CallRequest{Cancellable: r.query("cancellable") == "true"}
	err := a.decode(r, stringField("op", &body.Op), valueField("input", &body.Input), stringField("member", &body.Member))
	if err != nil {
		return nil, err
	}
	return a.service.Call(r.Context(), body)
}

func (a *admin) startRun(r *request) (any, error) {
	var body api.StartRequest
	err := a.decode(r,
		stringField("op", &body.Op),
		valueField("input", &body.Input),
		stringField("member", &body.Member),
		stringField("idempotency_key", &body.IdempotencyKey))
	if err != nil {
		return nil, err
	}
	return a.service.StartRun(r.Context(), body)
}

func (a *admin) showRun(r *request) (any, error) { return a.service.Run(r.PathValue("id")) }

func (a *admin) cancelRun(r *request) (any, error) {
	if r.query("skip_undos") == "true" {
		return empty, a.service.CancelRunWithoutUndos(r.Context(), r.PathValue("id"))
	}
	return empty, a.service.CancelRun(r.Context(), r.PathValue("id"))
}

func (a *admin) signalRun(r *request) (any, error) {
	var body api.SignalRequest
	if err := a.decode(r, valueField("payload", &body.Payload)); err != nil {
		return nil, err
	}
	return empty, a.service.SignalRun(r.Context(), r.PathValue("id"), r.PathValue("name"), body)
}

func (a *admin) resolveRun(r *request) (any, error) {
	var body api.ResolveRequest
	err := a.decode(r, stringField("outcome", &body.Outcome), valueField("response", &body.Response), integerField("write", &body.Write))
	if err != nil {
		return nil, err
	}
	return empty, a.service.ResolveRun(r.Context(), r.PathValue("id"), body)
}

func (a *admin) showTestCase(r *request) error {
	content, err := a.service.TestCase(r.PathValue("id"))
	if err == nil {
		r.w.Header().Set("Content-Type", "application/json")
		httpx.SetWriteTimeout(r.w, httpx.TransferTimeout)
		_, _ = r.w.Write(content) // This fails only if the caller has gone.
	}
	return err
}

func (a *admin) saveTest(r *request) (any, error) {
	var body api.SaveTestRequest
	if err := a.decode(r, stringField("name", &body.Name)); err != nil {
		return nil, err
	}
	return a.service.SaveTest(r.PathValue("id"), body)
}

func (a *admin) listApprovals(r *request) (any, error) {
	return a.service.Approvals(api.Cursor(r.query("after")))
}

func (a *admin) answerApproval(r *request) (any, error) {
	var body api.AnswerRequest
	if err := a.decode(r, stringField("decision", &body.Decision)); err != nil {
		return nil, err
	}
	return empty, a.service.AnswerApproval(r.Context(), r.PathValue("id"), body)
}

func (a *admin) listQuestions(r *request) (any, error) {
	return a.service.Questions(api.Cursor(r.query("after")))
}

func (a *admin) answerQuestion(r *request) (any, error) {
	var body api.QuestionAnswer
	if err := a.decode(r, valueField("answer", &body.Answer)); err != nil {
		return nil, err
	}
	return empty, a.service.AnswerQuestion(r.Context(), r.PathValue("id"), body)
}
