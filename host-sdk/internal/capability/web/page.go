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

// A Client fetches web pages.
type Client struct {
	Transport http.RoundTripper
	UserAgent string
	Masker    secret.Masker
}

func checkURL(target *url.URL, text string) error {
	if target == nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return plugin.Errorf(plugin.CodeURLNotAllowed,
			"%.200q is not a web URL; give one that starts with http:// or https://", text)
	}
	return nil
}

// Get fetches one page, within the time that ctx allows.
func (c Client) Get(ctx context.Context, address string) (Page, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return Page{}, plugin.Errorf(plugin.CodeBadRequest, "the URL is blank")
	}
	target, _ := url.Parse(address) // On failure target is nil, which checkURL rejects.
	if err := checkURL(target, address); err != nil {
		return Page{}, err
	}
	// Escape spaces in the query as a browser does. net/http would send them unescaped.
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	page, err := c.get(ctx, target)
	if coded, ok := errors.AsType[*plugin.Error](err); ok {
		return page, coded
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return page, plugin.Errorf(plugin.CodeUpstreamFailed,
			"fetching %.200s failed: %s", target.Redacted(), c.Masker.Text(err.Error()))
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
		return Page{}, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the page is over %d bytes; fetch a smaller one", maxBodyBytes)
	}
	page := Page{
		Status:      response.StatusCode,
		URL:         c.Masker.Text(response.Request.URL.String()),
		ContentType: c.Masker.Text(response.Header.Get("Content-Type")),
	}
	page.Body, page.Truncated = truncate(c.Masker.Text(decode(body, page.ContentType)))
	return page, nil
}

// decode converts body to UTF-8. It takes the encoding from a byte order mark, the Content-Type header or an HTML
// page's own declaration, and otherwise assumes UTF-8.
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

// truncate shortens text to at most maxCodePoints code points.
func truncate(text string) (kept string, truncated bool) {
	count := 0
	for at := range text {
		count++
		if count > maxCodePoints {
			return text[:at], true
		}
	}
	return text, false
}
