package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

const (
	// aheadVariable tells a harness the file that lists what to load before it is ready.
	aheadVariable = "TIERHOST_AHEAD"
	surveyTimeout = 30 * time.Second
)

// A survey finds the packages that a program could not tell were loaded ahead, by watching its module code run in an
// ordinary worker. It then gives the program workers that have them loaded. Calls are served all the while.
type survey struct {
	cancel   context.CancelFunc
	decided  chan struct{} // Closed when the next two are set, and the new workers serve.
	warnings []plugin.Problem
	err      error
	ended    chan struct{}
}

// findings is a harness's answer to a call of the kind imports.
type findings struct {
	Ahead  []json.RawMessage `json:"ahead"` // Only the harness reads these.
	InCall []slowImport      `json:"in_call"`
}

// A slowImport is a package that each call must load.
type slowImport struct {
	Name, File     string
	Line           int
	Reason, Detail string
	Millis         float64 `json:"ms"`
}

const importFirst = "import it at the top of the entrypoint"

// reasons has the words for each slowImport.Reason. DETAIL stands for its Detail.
var reasons = map[string]struct{ text, fix string }{
	"random":   {"it draws random numbers as it loads (DETAIL)", ""},
	"clock":    {"it reads the clock as it loads (DETAIL)", ""},
	"place":    {"it looks at the op's own process or folder as it loads (DETAIL)", ""},
	"prints":   {"it prints as it loads", ""},
	"leaves":   {"it starts or opens something as it loads (DETAIL)", ""},
	"native":   {"it loads a native addon (DETAIL)", ""},
	"fails":    {"it fails as it loads", ""},
	"app":      {"it imports the app's own DETAIL", ""},
	"needs":    {"it shares code with DETAIL, which is too", ""},
	"reads":    {"it may read DETAIL, which is changed before it is imported", importFirst},
	"variable": {"it may read DETAIL, which is set before it is imported", importFirst + ", or set that with env in plugin.toml"},
	"changes":  {"it changes DETAIL, which the code before its import could notice", importFirst},
	"extends":  {"it needs DETAIL, which the code before its import may have used", importFirst},
	"lazy":     {"the module code does not import it", "if most calls need it, " + importFirst},
}

func (s slowImport) warning() plugin.Problem {
	reason := reasons[s.Reason]
	return plugin.Problem{File: s.File, Line: s.Line, Fix: reason.fix, Text: fmt.Sprintf(
		"%s is loaded in the call, which takes about %.0f ms, because %s",
		s.Name, max(s.Millis, 1), strings.ReplaceAll(reason.text, "DETAIL", s.Detail))}
}

func (p *program) startSurvey() *survey {
	ctx, cancel := context.WithCancel(context.Background())
	s := &survey{cancel: cancel, decided: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		before := p.supply.Load()
		found, err := p.watchImports(ctx)
		for _, slow := range found.InCall {
			s.warnings = append(s.warnings, slow.warning())
		}
		if s.err = err; err == nil {
			s.err = p.loadAhead(ctx, found.Ahead)
		}
		if ctx.Err() != nil {
			s.err = errUnloaded
		}
		close(s.decided)
		if p.supply.Load() != before {
			before.close()
		}
	}()
	return s
}

func (p *program) watchImports(ctx context.Context) (found findings, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, surveyTimeout, fmt.Errorf("the module code took over %v", surveyTimeout))
	defer cancel()
	w, err := p.newWorker(ctx, p.supply.Load().starter, false)
	if err != nil {
		return found, err
	}
	defer w.dispose()
	call := plugin.Call{Kind: plugin.KindImports, MaxMessageBytes: maxControlBytes}
	answer, err := w.run(ctx, call, plugin.NoHost{}, p.tier.config.MemoryMB)
	if err == nil {
		err = json.Unmarshal(answer, &found)
	}
	return found, err
}

func (p *program) loadAhead(ctx context.Context, imports []json.RawMessage) error {
	if len(imports) == 0 {
		return nil
	}
	file := filepath.Join(p.buildDir(), "ahead.json")
	list, _ := json.Marshal(imports) // They were decoded from JSON.
	if err := os.WriteFile(file, list, 0o600); err != nil {
		return err
	}
	before := p.supply.Load()
	next, _, err := p.newSupply(ctx, file, before.isOnStandby())
	if err != nil {
		return err
	}
	p.tier.mu.Lock() // A newer program may be putting this one on standby.
	defer p.tier.mu.Unlock()
	if before.isOnStandby() {
		next.standBy()
	}
	p.supply.Store(next)
	return nil
}

// await answers a call of the kind imports. The survey may be nil.
func (s *survey) await(ctx context.Context) (plugin.Result, error) {
	if s == nil {
		return plugin.Result{Value: []byte("null")}, nil
	}
	select {
	case <-s.decided:
		value, _ := json.Marshal(s.warnings) // Strings and numbers always encode.
		return plugin.Result{Value: value}, s.err
	case <-ctx.Done():
		return plugin.Result{}, context.Cause(ctx)
	}
}

func (s *survey) stop() {
	s.cancel()
	<-s.ended
}
