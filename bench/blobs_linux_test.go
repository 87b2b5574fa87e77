package bench

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// memoryMB reads a figure of this process, such as VmRSS.
func memoryMB(name string) float64 {
	kilobytes := regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))[1]
	return must(strconv.ParseFloat(string(kilobytes), 64)) / 1024
}

// BenchmarkLargeBlob uploads and downloads 200 MB. The client shares the process whose memory is measured. Run it once.
func BenchmarkLargeBlob(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database string) {
		a := openApp(b, database)
		for b.Loop() {
			debug.FreeOSMemory()
			must(0, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // This resets the peak.
			before, start := memoryMB("VmRSS"), time.Now()
			uploaded, err := http.Post(a.door+"/_tierhost/blobs", "", io.LimitReader(rand.NewChaCha8([32]byte{}), 200e6))
			must(0, err)
			var blob api.Blob
			must(must(0, json.NewDecoder(uploaded.Body).Decode(&blob)), uploaded.Body.Close())
			b.ReportMetric(time.Since(start).Seconds(), "upload-s")

			link, hash := must(strconv.Unquote(a.call("link", strconv.Quote(blob.ID)))), sha256.New()
			start = time.Now()
			downloaded, err := http.Get(a.door + link)
			must(0, err)
			size := must(must(io.Copy(hash, downloaded.Body)), downloaded.Body.Close())
			if size != 200e6 || fmt.Sprintf("%x", hash.Sum(nil)) != blob.SHA256 {
				b.Fatalf("got %d other bytes", size)
			}
			b.ReportMetric(time.Since(start).Seconds(), "download-s")
			b.ReportMetric(memoryMB("VmHWM")-before, "added-MB")
		}
	})
}
