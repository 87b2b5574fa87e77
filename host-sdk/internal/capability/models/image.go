package models

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/gabriel-vasile/mimetype"

	"github.com/tierhost/tierhost/host-sdk/internal/app/model"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/blob"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
)

var imageSize = regexp.MustCompile(`^(?:([1-9]\d{0,4})x([1-9]\d{0,4})|auto|)$`)

func (m *Models) image(ctx context.Context, call *broker.Call) ([]byte, error) {
	found, modelErr := modelOf(call, true)
	options, optionsErr := call.Args.Options("options", "prompt", "size")
	prompt, promptErr := options.String("prompt")
	size, sizeErr := options.String("size")
	sides := imageSize.FindStringSubmatch(size)
	switch err := cmp.Or(modelErr, optionsErr, promptErr, sizeErr, blob.CheckGrant(call.Manifest, call.Settings)); {
	case err != nil:
		return nil, err
	case prompt == "":
		return nil, errcode.BadRequest("there is nothing to draw; give a prompt")
	case sides == nil:
		return nil, errcode.BadRequest(`size must be a width and a height, such as "1024x1024", not %.50q`, size)
	}
	request := &Request{Model: found, Request: model.Request{Messages: []model.Message{{Role: model.User, Text: prompt}}}}
	request.Width, _ = strconv.Atoi(sides[1]) // Both are 0 if no size is given.
	request.Height, _ = strconv.Atoi(sides[2])
	request.keep = func(ctx context.Context, answer model.Answer) ([]byte, error) {
		kind := mimetype.Detect(answer.Image)
		if !slices.ContainsFunc(append([]string{"image/avif"}, model.ImageTypes...), kind.Is) {
			return nil, plugin.Errorf(plugin.CodeUpstreamFailed,
				"the model %q gave no image, but %d bytes of %s; the host follows no link to one", found.Name, len(answer.Image), kind)
		}
		stored, err := m.Blobs.Put(ctx, blob.Upload{
			Manifest: call.Manifest, Settings: call.Settings, Member: call.Member, Name: found.Name + kind.Extension(),
			Provenance: &blob.Provenance{Run: call.RunID, Member: call.Member, Model: found.Name, Prompt: prompt},
		}, answer.Image)
		if err != nil {
			return nil, fmt.Errorf("the image cannot be stored: %w", err)
		}
		return broker.Encode(stored)
	}
	return m.perform(ctx, call, request)
}
