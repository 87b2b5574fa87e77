// Package bench measures sync calls and durable runs; see docs/performance.md.
package bench

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin/tiertest"
)

// pause is the time between calls, as when a person uses an app.
const pause = 75 * time.Millisecond

const request, answer = `{"input":{"n":1}}`, `{"result":{"n":1}}`

// coldEcho is the least that a runtime started for one call must do: no sandbox, no HTTP, no copy of the program.
var coldEcho = map[string][]string{
	"node":   {"-e", `const {input} = JSON.parse(fs.readFileSync(0)); fs.writeSync(1, JSON.stringify({result: require("./server/main.js").echo(input)}))`},
	"python": {"-Bc", `import json, sys; from server.main import echo; json.dump({"result": echo(json.load(sys.stdin)["input"], None)}, sys.stdout, separators=(",", ":"))`},
}

var binDir string

func TestMain(m *testing.M) {
	tiertest.Main(m, &binDir, "../cmd/tierhost-tier-node", "../cmd/tierhost-tier-python")
}

func BenchmarkPaced(b *testing.B) {
	for _, language := range []string{"node", "python"} {
		b.Run(language, func(b *testing.B) {
			host, url := serve(b, language)
			runtime := neededTier(host).Runtime
			var echo, rw10, cold []float64
			for b.Loop() {
				echo = append(echo, measure(b, func() ([]byte, error) { return post(url + "echo") }))
				rw10 = append(rw10, measure(b, func() ([]byte, error) { return post(url + "rw10") }))
				cold = append(cold, measure(b, func() ([]byte, error) {
					cmd := exec.Command(runtime, coldEcho[language]...)
					cmd.Dir, cmd.Env, cmd.Stdin = "testdata/"+language, []string{"LANG=C.UTF-8"}, strings.NewReader(request)
					return cmd.Output()
				}))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(echo), "echo-ms")
			b.ReportMetric(median(rw10), "rw10-ms")
			b.ReportMetric(median(cold), "cold-ms")
			b.ReportMetric(median(cold)/median(echo), "cold/echo")
		})
	}
}

func open(b *testing.B, language string, options hostsdk.Options) *hostsdk.Host {
	options.AppDir, options.DataDir, options.PluginDirs = "testdata/"+language, b.TempDir(), []string{binDir}
	host := must(hostsdk.Open(b.Context(), options))
	b.Cleanup(func() { _ = host.Close(context.Background()) })
	return must(host, host.Wait(b.Context()))
}

func neededTier(host *hostsdk.Host) hostsdk.Tier {
	tiers := host.Tiers()
	return tiers[slices.IndexFunc(tiers, func(tier hostsdk.Tier) bool { return tier.Needed })]
}

func serve(b *testing.B, language string) (*hostsdk.Host, string) {
	host := open(b, language, hostsdk.Options{})
	server := httptest.NewServer(host.Door(hostsdk.DoorOptions{}))
	b.Cleanup(server.Close)
	return host, server.URL + "/_terminus/server/"
}

func post(url string) ([]byte, error) {
	response, err := http.Post(url, "application/json", strings.NewReader(request))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// measure times one call, in milliseconds, and checks its answer.
func measure(b *testing.B, call func() ([]byte, error)) float64 {
	time.Sleep(pause)
	start := time.Now()
	got, err := call()
	elapsed := time.Since(start)
	if err != nil || string(got) != answer {
		b.Fatalf("got %s, %v", got, err)
	}
	return millis(elapsed)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
