package hostsdk_test

import (
	"fmt"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

func TestAppErrors(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		s.api("PUT", "/secrets/KEY", `{"value": "hush-hush-hush"}`)
		for args, want := range map[string]string{
			`"out_of_stock", "Only 2 left", {"status": 409, "data": {"left": 2}}`: `409 {"error":{"code":"out_of_stock","message":"Only 2 left","data":{"left":2}}}`,
			`"server_unavailable"`:                                `400 {"error":{"code":"server_unavailable","message":"server_unavailable","data":null}}`,
			`"a", "<hush-hush-hush>", {"data": "hush-hush-hush"}`: `400 {"error":{"code":"a","message":"<[masked:KEY]>","data":"[masked:KEY]"}}`,
			`"a", "b", {"status": 500}`:                           `502 {"error":{"code":"upstream_failed","message":"an AppError's status is a number from 400 to 499`,
			`"a", "b", {"status": "409"}`:                         `502 {"error":{"code":"upstream_failed","message":"an AppError's status`,
			`"Only 2 left"`:                                       `502 {"error":{"code":"upstream_failed","message":"an AppError's code comes first`,
		} {
			got := s.post("run", `["app error", `+args+`]`)
			s.expectWords(fmt.Sprint(got.status, " ", got.body), want)
		}

		// A step is not retried, and its error is the same after a replay, however large its data.
		thrown := `["step", "s", ["app error", "no", "No", {"status": 402, "data": ` + text(5000) + `}]]`
		id := s.begin(`["try", ` + thrown + `], ["sleep", "1h"]`)
		s.expectRun(id, "completed", `[["no","No",402,`+text(5000)+`],null]`, "*")
		s.expectWords(s.api("GET", "/runs/"+id, "").body, `"attempts":1`, `!"attempts":3`)
		id = s.begin(thrown)
		s.expectRun(id, "failed", "null", "*", "No", "!server/")
		s.gives(fmt.Sprintf(`["jobs.get", %q]`, id), `{"error":{"code":"no","data":`+text(5000)+`,"message":"No","status":402},"progress":null,"result":null,"status":"failed"}`)
		s.replays(id)
	})
}

func TestAReleaseShowsItsUsersNoTrace(t *testing.T) {
	t.Parallel()
	s := newShop(t, "node")
	_, err := hostsdk.Deploy(t.Context(), s.options, nil)
	s.check(err)
	s.options.Release = "test"
	got := s.open().post("run", `["throw"]`)
	id := got.header.Get("X-Tierhost-Run")
	s.expectWords(got.body, "upstream_failed", "the run "+id, "!thrown", "!server/")
	s.expectWords(s.show(id).Error.Message, "thrown", "server/main.js")
	s.expectWords(s.watch("ada", `["throw"]`).next(), "the run run_", "!thrown")
	s.expectWords(s.post("run", `["app error", "no", "Not today"]`).body, "Not today")
}
