// Package metrics counts what a host does, for Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/records/runs"
)

// Metrics belong to one host, so that two can share a process.
type Metrics struct {
	calls              *prometheus.CounterVec
	activations        *prometheus.CounterVec
	durations          *prometheus.HistogramVec
	modelCalls, tokens *prometheus.CounterVec
	samples
}

// New returns metrics with every count at zero.
func New() *Metrics {
	return &Metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tierhost_calls_total",
			Help: "Calls by op and outcome, which is ok or an error code.",
		}, []string{"op", "outcome"}),
		activations: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tierhost_activations_total",
			Help: "Activations of background runs by op, and the status that they left the run in.",
		}, []string{"op", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "tierhost_call_duration_seconds",
			Help:    "Time from a call's arrival to its outcome.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}, []string{"op"}),
		modelCalls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tierhost_model_calls_total",
			Help: "Requests to models by op, model and outcome, which is answered, failed or in_doubt.",
		}, []string{"op", "model", "outcome"}),
		tokens: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tierhost_model_tokens_total",
			Help: "Tokens as budgets count them, by op, model and kind, which is input or output.",
		}, []string{"op", "model", "kind"}),
	}
}

// Observe counts an outcome. A refused request counts under no op, since its caller chose the name.
func (m *Metrics) Observe(run run.Result) {
	op, outcome := "", "ok"
	if run.Trigger == runs.Background {
		m.activations.WithLabelValues(run.Op, string(run.Status)).Inc()
		return
	}
	if run.Err.IsApp() {
		outcome = "app_error" // An app may have any number of codes.
	} else if run.Err != nil {
		outcome = string(run.Err.Code)
	}
	if run.ID != "" {
		op = run.Op
		m.add(run)
		m.durations.WithLabelValues(op).Observe(run.Duration.Seconds())
	}
	m.calls.WithLabelValues(op, outcome).Inc()
}

// ObserveModelCall counts a request to a model.
func (m *Metrics) ObserveModelCall(op, model, outcome string, usage api.Usage) {
	m.modelCalls.WithLabelValues(op, model, outcome).Inc()
	m.tokens.WithLabelValues(op, model, "input").Add(float64(usage.InputTokens))
	m.tokens.WithLabelValues(op, model, "output").Add(float64(usage.OutputTokens))
}

// Gatherer returns a source of the counts, and of the current state of calls and tiers.
func (m *Metrics) Gatherer(calls *run.Engine, tiers *tier.Registry) prometheus.Gatherer {
	all := prometheus.NewRegistry()
	all.MustRegister(m.calls, m.activations, m.durations, m.modelCalls, m.tokens, gauges{calls, tiers},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return all
}

var (
	runningDesc    = prometheus.NewDesc("tierhost_calls_running", "Calls that are running.", nil, nil)
	queuedDesc     = prometheus.NewDesc("tierhost_calls_queued", "Calls that wait for their turn.", nil, nil)
	heldDesc       = prometheus.NewDesc("tierhost_runs_held", "Background runs that cannot begin.", nil, nil)
	readyDesc      = prometheus.NewDesc("tierhost_tier_ready", "1 if the tier takes calls.", []string{"tier"}, nil)
	generationDesc = prometheus.NewDesc("tierhost_tier_generation",
		"Generations of the tier that have served.", []string{"tier"}, nil)
	rewoundDesc = prometheus.NewDesc("tierhost_tier_rewound_total",
		"Calls whose process was rewound.", []string{"tier"}, nil)
	discardedDesc = prometheus.NewDesc("tierhost_tier_discarded_total",
		"Calls in the mode rewind whose process was discarded, by reason.", []string{"tier", "reason"}, nil)
)

// gauges reads its values when the metrics are gathered.
type gauges struct {
	calls *run.Engine
	tiers *tier.Registry
}

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{runningDesc, queuedDesc, heldDesc, readyDesc, generationDesc, rewoundDesc, discardedDesc} {
		descs <- desc
	}
}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	running, queued := g.calls.Load()
	gauge(runningDesc, running)
	gauge(queuedDesc, queued)
	if held, err := g.calls.CountHeld(); err == nil { // The other metrics matter most during an outage.
		gauge(heldDesc, held)
	}
	for _, status := range g.tiers.Statuses() {
		ready := 0
		if status.State == tier.StateReady {
			ready = 1
		}
		gauge(readyDesc, ready, status.Name)
		gauge(generationDesc, status.Generation, status.Name)
		if rewinds := status.Rewinds; rewinds != nil {
			metrics <- prometheus.MustNewConstMetric(rewoundDesc, prometheus.CounterValue, float64(rewinds.Rewound), status.Name)
			for _, r := range rewinds.Reasons {
				metrics <- prometheus.MustNewConstMetric(discardedDesc, prometheus.CounterValue, float64(r.Calls), status.Name, r.Reason)
			}
		}
	}
}
