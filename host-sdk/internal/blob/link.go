package blob

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
)

// Path is where the door takes uploads. Links are below it.
const Path = "/_tierhost/blobs"

const linkPurpose = "blob link"

// Link returns a path on the door at which anyone can download a blob until a time.
func (l *Library) Link(ctx context.Context, settings *config.Settings, id string, until time.Time) (string, error) {
	expires := strconv.FormatInt(until.UnixMilli(), 10)
	signature, err := l.Signer.Sign(ctx, linkPurpose, id, expires)
	door, _ := url.Parse(settings.Host.PublicURL) // The settings have checked it. Its path is the door's prefix.
	return fmt.Sprintf("%s%s/%s?expires=%s&signature=%s", door.EscapedPath(), Path, id, expires, signature), err
}

// CheckLink returns how long a link is still good for, or refuses it.
func (l *Library) CheckLink(id string, query url.Values) (time.Duration, error) {
	isSigned, err := l.Signer.Verify(query.Get("signature"), linkPurpose, id, query.Get("expires"))
	expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64) // If it is signed, it is a number.
	left := time.UnixMilli(expires).Sub(l.Now())
	switch {
	case err != nil:
		return 0, err
	case !isSigned:
		return 0, plugin.Errorf(plugin.CodeForbidden, "this link is incomplete or altered; use one from ctx.blobs.url as it is")
	case left <= 0:
		return 0, plugin.Errorf(plugin.CodeForbidden, "this link has expired; get a new one from the app")
	}
	return left, nil
}
