package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"

	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
)

const (
	maxRedirects  = 5
	maxBodyBytes  = 512 << 10
	maxCodePoints = 49_152
)

// A Page is the answer to a fetch, whatever its status.
type Page struct {
	Body        string `json:"body"`
	ContentType string `json:"content_type"`
	Status      int    `json:"status"`
	Truncated   bool   `json:"truncated"`
	URL         string `json:"url"`
}

// A Client makes fetches.
type Client struct {
	Transport http.RoundTripper
	UserAgent string
	Masker    secret.Masker
}

func checkURL(target *url.URL, text string) error {
	if target == nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return plugin.Errorf(plugin.CodeURLNotAllowed, "%.200q is not a web URL; give one that starts with http:// or https://", text)
	}
	return nil
}

// Get fetches one page, within the time that ctx allows.
func (c Client) Get(ctx context.Context, address string) (Page, error) {
	if address = strings.TrimSpace(address); address == "" {
		return Page{}, plugin.Errorf(plugin.CodeBadRequest, "the URL is blank")
	}
	target, _ := url.Parse(address) // nil on failure.
	if err := checkURL(target, address); err != nil {
		return Page{}, err
	}
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20") // As a browser does; Go would send the space.
	page, err := c.get(ctx, target)
	if coded, ok := errors.AsType[*plugin.Error](err); ok {
		return page, coded
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return page, plugin.Errorf(plugin.CodeUpstreamFailed, "fetching %.200s failed: %s", target.Redacted(), c.Masker.Text(err.Error()))
	}
	return page, nil
}

func (c Client) get(ctx context.Context, target *url.URL) (Page, error) {
	client := http.Client{
		Transport: c.Transport,
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if len(earlier) > maxRedirects {
				return fmt.Errorf("it redirects more than %d times", maxRedirects)
			}
			return checkURL(next.URL, next.URL.Redacted())
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return Page{}, err
	}
	request.Header.Set("User-Agent", c.UserAgent)
	response, err := client.Do(request)
	if err != nil {
		return Page{}, err
	}
	defer response.Body.Close()

	body, err := readBody(response, maxBodyBytes+1)
	if err != nil {
		return Page{}, err
	}
	if len(body) > maxBodyBytes {
		return Page{}, plugin.Errorf(plugin.CodePayloadTooLarge, "the page is over %d bytes; fetch a smaller one", maxBodyBytes)
	}
	page := Page{
		Status:      response.StatusCode,
		URL:         c.Masker.Text(response.Request.URL.String()),
		ContentType: c.Masker.Text(response.Header.Get("Content-Type")),
	}
	page.Body, page.Truncated = cut(c.Masker.Text(decode(body, page.ContentType)))
	return page, nil
}

// decode goes by a byte order mark, the header's charset, or an HTML page's own. All else is UTF-8.
func decode(body []byte, contentType string) string {
	encoding, name, declared := charset.DetermineEncoding(body, contentType)
	// For HTML that declares nothing, the library guesses Windows-1252 from the first kilobyte alone.
	isHTML := strings.Contains(strings.ToLower(contentType), "html")
	if !declared && (!isHTML || name == "windows-1252" && utf8.Valid(body)) {
		encoding = unicode.UTF8
	}
	text, err := encoding.NewDecoder().Bytes(body)
	if err != nil {
		text = body
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(text), "\uFFFD"), "\uFEFF")
}

func cut(text string) (kept string, truncated bool) {
	count := 0
	for at := range text {
		if count++; count > maxCodePoints {
			return text[:at], true
		}
	}
	return text, false
}
