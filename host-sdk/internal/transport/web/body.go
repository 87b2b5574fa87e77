package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	// transferTimeout bounds a caller that trickles its request or does not read its answer.
	transferTimeout = 30 * time.Second

	// bodyBudget bounds the large bodies that one handler holds at once. Small ones are free.
	bodyBudget     = 128 << 20
	smallBodyBytes = 64 << 10
	budgetTimeout  = 10 * time.Second
)

// Bodies reads requests' bodies, within a budget of memory.
type Bodies struct{ budget *semaphore.Weighted }

// NewBodies returns a reader with its whole budget.
func NewBodies() Bodies { return Bodies{semaphore.NewWeighted(bodyBudget)} }

func checkJSONType(r *http.Request) error {
	contentType := r.Header.Get("Content-Type")
	if mediaType, _, err := mime.ParseMediaType(contentType); err != nil || mediaType != "application/json" {
		return plugin.Errorf(plugin.CodeUnsupportedMediaType, "the Content-Type is %.100q; send application/json", contentType)
	}
	return nil
}

// with gives use the body as it came, and holds its share of the budget until that returns.
func (b Bodies) with(w http.ResponseWriter, r *http.Request, limits *config.Limits, use func(body []byte) error) error {
	most := config.WireBytes(limits.BodyBytes)
	tooLarge := func() error {
		return plugin.Errorf(plugin.CodePayloadTooLarge, "the body is far over limits.body_bytes (%d); send less, or raise the limit in plugin.toml", limits.BodyBytes)
	}
	if r.ContentLength > most {
		return tooLarge()
	}
	// An embedder's writer may have no deadlines.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(transferTimeout))
	source := http.MaxBytesReader(w, r.Body, most)
	var body bytes.Buffer
	size, err := body.ReadFrom(io.LimitReader(source, smallBodyBytes))
	if size == smallBodyBytes {
		share := min(bodyBudget, most)
		if r.ContentLength > 0 {
			share = min(bodyBudget, r.ContentLength)
		}
		ctx, cancel := context.WithTimeout(r.Context(), budgetTimeout)
		defer cancel()
		if b.budget.Acquire(ctx, share) != nil {
			return plugin.Errorf(plugin.CodeUnavailable, "too many large requests are under way; retry")
		}
		defer b.budget.Release(share)
		body.Grow(int(max(0, r.ContentLength)))
		_, err = body.ReadFrom(source)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	}
	if err != nil {
		return plugin.Errorf(plugin.CodeBadRequest, "the body did not arrive whole: %v", err)
	}
	_ = controller.SetReadDeadline(time.Time{})
	return use(body.Bytes())
}

// withObject gives use a JSON object that has no fields but the known ones.
func (b Bodies) withObject(w http.ResponseWriter, r *http.Request, limits *config.Limits, known []string, use func(jsonobject.Object) error) error {
	if err := checkJSONType(r); err != nil {
		return err
	}
	return b.with(w, r, limits, func(body []byte) error {
		body, err := canon.Normalize(bytes.TrimPrefix(body, []byte("\uFEFF")), limits.JSONDepth+1)
		if err != nil {
			return plugin.Errorf(plugin.CodeBadRequest, "the body is refused as JSON: %v; send {%q: ...}", err, known[0])
		}
		if canon.KindOf(body) != canon.KindObject {
			return plugin.Errorf(plugin.CodeBadRequest, "the body is not an object; send {%q: ...}", known[0])
		}
		for name := range canon.Members(body) {
			if !slices.Contains(known, string(name)) {
				return plugin.Errorf(plugin.CodeBadRequest, "the body has the field %.70q; send {%q: ...}, with no field but %s", name, known[0], strings.Join(known, ", "))
			}
		}
		return use(body)
	})
}

// paced moves a stream that may be long, so long as each piece takes no longer than patience. An embedder's writer may have no deadlines.
type paced struct {
	w        http.ResponseWriter
	r        io.Reader
	patience time.Duration
}

func (p paced) Read(piece []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetReadDeadline(time.Now().Add(p.patience))
	return p.r.Read(piece)
}

func (p paced) Write(piece []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(p.patience))
	return p.w.Write(piece)
}
