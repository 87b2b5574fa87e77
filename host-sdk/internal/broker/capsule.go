package broker

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/capsule"
)

func (s *Session) capsuleReadFile(_ context.Context, args jsonobject.Object) ([]byte, error) {
	path, err := args.String("path")
	if err != nil {
		return nil, err
	}
	data, err := s.capsule.Read(s.Member, path)
	if err != nil {
		return nil, err
	}
	total := s.capsuleRead + int64(len(data))
	if total > s.limits.CapsuleReadTotalBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "this run would have read %d bytes of files and limits.capsule_read_total_bytes is %d; read less",
			total, s.limits.CapsuleReadTotalBytes)
	}
	s.capsuleRead = total
	return append(base64.StdEncoding.AppendEncode([]byte(`{"base64":"`), data), `"}`...), nil
}

func (s *Session) capsuleWriteFile(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	path, pathErr := args.String("path")
	data, err := fileContent(args)
	if err := cmp.Or(pathErr, err); err != nil {
		return nil, err
	}
	path, err = s.capsule.Write(ctx, s.Member, path, data, capsule.Limits{FileBytes: s.limits.CapsuleFileBytes, QuotaBytes: s.limits.RecordsInstallationQuota})
	if err != nil {
		return nil, err
	}
	return encode(map[string]any{"path": path, "size_bytes": len(data)})
}

func fileContent(args jsonobject.Object) ([]byte, error) {
	if text, ok := canon.String(args.Value("text")); ok {
		return []byte(text), nil
	}
	encoded, ok := canon.String(args.Value("base64"))
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return nil, errcode.BadRequest("a file's content must be bytes, or text with no lone surrogate")
	}
	return data, nil
}
