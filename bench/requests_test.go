package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
)

const downloadBytes = 100 << 20

// A measured is what the op in testdata/requests returns.
type measured struct {
	FirstMS, MedianMS, PeakMB float64
	Bytes                     int
}

// eachClient gives a benchmark two ways to run the same code against one server: as an op, and as a plain program.
func eachClient(b *testing.B, benchmark func(b *testing.B, asOp, plain func(method, path string, count int) measured)) {
	chunk := make([]byte, 1<<20)
	must(rand.NewChaCha8([32]byte{}).Read(chunk))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/large" {
			fmt.Fprint(w, `{"id": 1}`)
			return
		}
		for sent := 0; sent < downloadBytes; sent += len(chunk) {
			_, _ = w.Write(chunk[:min(len(chunk), downloadBytes-sent)])
		}
	}))
	defer service.Close()
	for _, client := range [][4]string{
		{"node", "fetch", "main.js", "node"}, {"node", "http", "main.js", "node"}, {"python", "urllib", "main.py", "python3"},
	} {
		language, name, entry, program := client[0], client[1], client[2], client[3]
		b.Run(language+"-"+name, func(b *testing.B) {
			dir := b.TempDir()
			must(0, os.CopyFS(dir+"/server", os.DirFS("testdata/requests")))
			must(0, os.WriteFile(dir+"/plugin.toml", fmt.Appendf(nil, "fetch.allow = [%q]", service.Listener.Addr()), 0o600))
			must(0, os.WriteFile(dir+"/terminus.json", fmt.Appendf(nil, `{"capabilities": {
				"server": {"language": %q, "entrypoint": "server/%s", "ops": {"op": {}}}, "egress": {"connections": {"service":
				{"url": %q, "auth": {"type": "bearer", "secret": "KEY"}, "idempotency_header": "Idempotency-Key"}}}}}`, language, entry, service.URL), 0o600))
			host := open(b, language, hostsdk.Options{AppDir: dir})
			must(0, host.Client().SetSecret(b.Context(), "KEY", api.SetSecretRequest{Value: "sk_test_a1b2c3d4e5f6g7h8"}))
			input := func(method, path string, count int) []byte {
				return fmt.Appendf(nil, `{"client": %q, "method": %q, "url": %q, "count": %d}`, name, method, service.URL+path, count)
			}
			decode := func(text []byte) (m measured) {
				must(0, json.Unmarshal(text, &m))
				return m
			}
			benchmark(b, func(method, path string, count int) measured {
				time.Sleep(pause)
				return decode(must(host.Invoke(b.Context(), hostsdk.Request{Op: "op", Input: input(method, path, count)})).Result)
			}, func(method, path string, count int) measured {
				return decode(must(exec.Command(program, filepath.Join(dir, "server", entry), string(input(method, path, count))).Output()))
			})
		})
	}
}

// BenchmarkRequests compares 300 requests in a row through the host with the same ones made directly.
func BenchmarkRequests(b *testing.B) {
	eachClient(b, func(b *testing.B, asOp, plain func(string, string, int) measured) {
		series := map[string][]float64{}
		for b.Loop() {
			read, direct := asOp("GET", "/", 300), plain("GET", "/", 300)
			for name, ms := range map[string]float64{
				"read-ms": read.MedianMS, "direct-ms": direct.MedianMS, "first-ms": read.FirstMS, "direct-first-ms": direct.FirstMS,
				"write-ms": asOp("POST", "/", 300).MedianMS,
			} {
				series[name] = append(series[name], ms)
			}
		}
		for name, values := range series {
			b.ReportMetric(median(values), name)
		}
	})
}

// BenchmarkDownload streams 100 MB of random bytes, as in an archive or a video.
func BenchmarkDownload(b *testing.B) {
	eachClient(b, func(b *testing.B, asOp, _ func(string, string, int) measured) {
		var seconds, workerMB []float64
		var hostBytes uint64
		for b.Loop() {
			done := make(chan measured)
			go func() { done <- asOp("GET", "/large", 1) }()
			for got := (measured{}); got.Bytes == 0; {
				select {
				case got = <-done:
					if got.Bytes != downloadBytes {
						b.Fatalf("the op got %d bytes", got.Bytes)
					}
					seconds, workerMB = append(seconds, got.FirstMS/1000), append(workerMB, got.PeakMB)
				case <-time.After(50 * time.Millisecond):
					var stats runtime.MemStats
					runtime.ReadMemStats(&stats)
					hostBytes = max(hostBytes, stats.HeapInuse)
				}
			}
		}
		b.ReportMetric(median(seconds), "s")
		b.ReportMetric(median(workerMB), "worker-MB")
		b.ReportMetric(float64(hostBytes)/(1<<20), "host-heap-MB")
	})
}
