package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// BenchmarkImport runs `tierhost records import`. Run it alone, as a child's peak memory starts at its parent's.
func BenchmarkImport(b *testing.B) {
	for _, count := range []int{85_000, 850_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dir := b.TempDir()
			must(0, os.WriteFile(dir+"/plugin.toml", []byte("limits.records_global_quota_bytes = 1_000_000_000"), 0o644))
			file := must(os.Create(dir + "/records.jsonl"))
			lines := bufio.NewWriter(file)
			for n := range count {
				fmt.Fprintf(lines, `{"collection":"notes","id":"%x","data":{"n":%d,"text":"%080[2]d"}}`+"\n", uint32(n)*2654435761, n)
			}
			must(must(0, lines.Flush()), file.Close())
			eachDatabase(b, func(b *testing.B, database string) {
				for b.Loop() {
					cmd := exec.Command(filepath.Join(binDir, "tierhost"), "records", "import", file.Name(), "--app", "testdata/python",
						"--config", dir+"/plugin.toml", "--data", b.TempDir(), "--database", database)
					if output, err := cmd.CombinedOutput(); err != nil {
						b.Fatalf("%v: %s", err, output)
					}
					b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "peak-MB")
				}
			})
		})
	}
}
