package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// BenchmarkTenfold reports how many times as long ten times the work takes, below the limits.
func BenchmarkTenfold(b *testing.B) {
	host := open(b, "python", hostsdk.Options{})
	admin := host.Admin(hostsdk.AdminOptions{})
	call := func(op, input string) { must(host.Invoke(b.Context(), hostsdk.Request{Op: op, Input: []byte(input)})) }
	ask := func(method, path, body string) {
		request, answer := httptest.NewRequest(method, "http://localhost/api/"+path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {"Bearer " + host.Token()}, "Content-Type": {"application/json"}}
		if admin.ServeHTTP(answer, request); answer.Code != http.StatusOK {
			b.Fatal(answer.Body)
		}
	}
	numbered := func(count int, format string) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, format, count-n)
		}
		return text.String()
	}
	work := map[string]func(scale int){
		"keys-in-an-input": func(scale int) { call("echo", "{"+numbered(20_000*scale, `"k%d":1,`)+`"z":1}`) },
		"text-in-an-input": func(scale int) { call("echo", `"`+strings.Repeat("é", 300_000*scale)+`"`) },
		"record-size": func(scale int) {
			ask("PUT", "record?collection=counters&id=large", `{"data":[`+numbered(10_000*scale, "%d,")+`0]}`)
		},
		"lines-of-an-import": func(scale int) {
			ask("POST", "records/import", numbered(1000*scale, `{"collection":"imported","id":"%d","data":1}`+"\n"))
		},
		"host-calls":    func(scale int) { call("gets", fmt.Sprint(50*scale)) },
		"lines-printed": func(scale int) { call("lines", fmt.Sprint(1000*scale)) },
	}
	took := map[string][2][]float64{}
	for b.Loop() {
		for name, do := range work {
			times := took[name]
			for i, scale := range []int{1, 10} {
				time.Sleep(pause)
				start := time.Now()
				do(scale)
				times[i] = append(times[i], millis(time.Since(start)))
			}
			took[name] = times
		}
	}
	for name, times := range took {
		b.ReportMetric(median(times[1])/median(times[0]), name)
	}
	b.ReportMetric(0, "ns/op")
}
