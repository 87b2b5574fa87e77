package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/tiertest"
	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

var binDir string

func TestMain(m *testing.M) { tiertest.Main(m, &binDir, "../../../cmd/tierhost-tier-python") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counterApp has a durable op that counts its runs in a record.
func counterApp(t *testing.T, name string, results chan<- run.Result) AppConfig {
	dir := app.RealPath(t.TempDir())
	check(t, os.Mkdir(filepath.Join(dir, "server"), 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "server/main.py"),
		[]byte(`def count(input, ctx): return ctx.step("put", lambda: ctx.records.put("global", "c", "n", 1)["version"])`), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, app.ManifestName), []byte(`{"capabilities": {"server": {"language": "python",
		"entrypoint": "server/main.py", "ops": {"count": {"durable": true}}, "records": {"scopes": ["global"], "collections": ["c"]}}}}`), 0o644))
	log := hclog.NewNullLogger()
	workspace := app.OpenWorkspace(app.Location{Dir: dir, DataDir: dir + "/.tierhost", DataRoot: dir + "/.tierhost"}, false, log)
	tiers, err := tier.New(workspace.Location, workspace.Last, []string{binDir}, log)
	check(t, err)
	t.Cleanup(func() { check(t, tiers.Close()) })
	return AppConfig{Name: name, Workspace: workspace, Tiers: tiers, Log: log, OnResult: func(r run.Result) { results <- r }}
}

func TestAppsShareAServerAndNothingElse(t *testing.T) {
	db, err := database.OpenPostgres(t.Context(), backendtest.StartPostgres(t).NewDatabase(t), "")
	check(t, err)
	results := make(chan run.Result, 1)
	shopConfig, blogConfig := counterApp(t, "shop", results), counterApp(t, "blog", results)
	s, err := New(t.Context(), Config{DB: db, Log: hclog.NewNullLogger()})
	check(t, err)
	defer func() { check(t, s.Close(t.Context())) }()
	open := func(config AppConfig) *App {
		a, err := s.OpenApp(t.Context(), config)
		check(t, err)
		a.Start()
		return a
	}
	expectCount := func(a *App, want string) {
		t.Helper()
		_, err := a.Service.StartRun(t.Context(), api.StartRequest{Op: "count"})
		check(t, err)
		if got := <-results; string(got.Result) != want {
			t.Errorf("got %+v; want %s", got, want)
		}
	}
	expectHosts := func(name string, want bool) {
		t.Helper()
		if got, err := db.ForApp(name).HasHosts(t.Context()); got != want || err != nil {
			t.Errorf("%s has hosts: %v, %v", name, got, err)
		}
	}

	shop, blog := open(shopConfig), open(blogConfig)
	expectCount(shop, "1")
	expectCount(shop, "2")
	expectCount(blog, "1")
	if _, err := s.OpenApp(t.Context(), shopConfig); plugin.AsError(err).Code != plugin.CodeConflict {
		t.Errorf("opening an app twice gave %v", err)
	}

	shop.Close(t.Context())
	expectHosts("shop", false)
	expectHosts("blog", true)
	expectCount(blog, "2")
	expectCount(open(shopConfig), "3")
}
