package bench

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/client"
)

type countingBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (c countingBody) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.count.Add(int64(n))
	return n, err
}

// writePackages gives an app 300 dependencies, with 300 MB of random bytes in 30,000 files.
func writePackages(write func(name string, data []byte)) {
	random := rand.NewChaCha8([32]byte{})
	var dependencies []string
	for p := range 300 {
		dir := fmt.Sprint("node_modules/p", p, "/")
		write(dir+"package.json", fmt.Appendf(nil, `{"name": "p%d", "version": "1.0.0"}`, p))
		write(dir+"index.js", []byte("module.exports = 1"))
		for file := range 98 {
			data := make([]byte, 2_000+file/97*804_000)
			must(random.Read(data))
			write(fmt.Sprint(dir, "lib/", file), data)
		}
		dependencies = append(dependencies, fmt.Sprintf(`"p%d": "1"`, p))
	}
	write("package.json", []byte(`{"dependencies": {`+strings.Join(dependencies, ", ")+`}}`))
}

// BenchmarkDeploy measures deploys over HTTP, until the host serves them. Run it once.
func BenchmarkDeploy(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database string) {
		author := hostsdk.Options{AppDir: b.TempDir(), PluginDirs: []string{binDir}}
		write := func(name string, data []byte) {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(author.AppDir, name)), 0o700))
			must(0, os.WriteFile(filepath.Join(author.AppDir, name), data, 0o600))
		}
		write("terminus.json", []byte(`{"name": "large", "capabilities": {"server": {"entrypoint": "server/main.js", "ops": {"op": {}}}}}`))
		host := must(hostsdk.Open(b.Context(), hostsdk.Options{
			AppDir: b.TempDir(), Release: "large", AwaitRelease: true, Database: database, PluginDirs: author.PluginDirs,
		}))
		defer host.Close(context.Background())
		var sent atomic.Int64
		handler := host.Admin(hostsdk.AdminOptions{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = countingBody{r.Body, &sent}
			handler.ServeHTTP(w, r)
		}))
		defer server.Close()
		admin, edits := client.New(client.Config{URL: server.URL, Token: host.Token()}), 0
		deploy := func(name, value string, rounds int) {
			var seconds []float64
			for range rounds {
				edits++
				write("server/main.js", fmt.Appendf(nil, "exports.op = () => [%s, %d]", value, edits))
				sent.Store(0)
				begun := time.Now()
				d := must(hostsdk.DeployTo(b.Context(), author, admin, nil))
				if hosts := must(admin.AwaitRelease(b.Context(), d.Release)); d.Release == 0 || hosts.Hosts[0].Release != d.Release {
					b.Fatalf("%+v, %+v", d, hosts)
				}
				seconds = append(seconds, time.Since(begun).Seconds())
			}
			b.ReportMetric(median(seconds), name+"-s")
			b.ReportMetric(float64(sent.Load())/1000, name+"-kB")
		}
		for b.Loop() {
			deploy("no-packages", "0", 5)
			writePackages(write)
			deploy("first", `require("p0")`, 1)
			deploy("unchanged", `require("p0")`, 5)
			write("node_modules/p0/index.js", []byte("module.exports = 2"))
			deploy("one-changed", `require("p0")`, 1)
		}
		b.ReportMetric(0, "ns/op")
	})
}
