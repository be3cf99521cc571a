package gcs

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/maintainer/maintainer/storage/internal/object"
)

type bucket struct {
	*Client
	name string
}

func (b *bucket) objectsPath() string          { return "/storage/v1/b/" + b.name + "/o" }
func (b *bucket) objectPath(key string) string { return b.objectsPath() + "/" + url.PathEscape(key) }

type resource struct {
	Name    string
	Size    int64 `json:",string"`
	Updated time.Time
}

func (r resource) entry() object.Entry {
	return object.Entry{Key: r.Name, Bytes: r.Size, Modified: r.Updated}
}

func (b *bucket) Get(ctx context.Context, key string, want object.Range) (object.Body, error) {
	query, header := url.Values{"alt": {"media"}}, http.Header{}
	if want.Version != "" {
		query.Set("ifGenerationMatch", want.Version)
	}
	if span := want.Header(); span != "" {
		header.Set("Range", span)
	}
	reply, err := b.send(ctx, request{method: http.MethodGet, url: b.endpoint + b.objectPath(key) + "?" + query.Encode(), header: header})
	if err != nil {
		return object.Body{}, onStatus(err, http.StatusNotFound, object.MaybeMissing)
	}
	return object.Body{
		ReadCloser: reply.Body, Length: reply.ContentLength,
		ContentRange: reply.Header.Get("Content-Range"), Version: reply.Header.Get("X-Goog-Generation"),
	}, nil
}

func (b *bucket) Head(ctx context.Context, key string) (object.Entry, error) {
	var found resource
	_, err := b.call(ctx, request{method: http.MethodGet, url: b.endpoint + b.objectPath(key) + "?fields=size,updated"}, &found)
	return found.entry(), onStatus(err, http.StatusNotFound, object.MaybeMissing)
}

func (b *bucket) List(ctx context.Context, prefix, after, token string) (object.Page, error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "fields": {"nextPageToken,prefixes,items(name,size,updated)"}}
	if after != "" {
		query.Set("startOffset", after)
	}
	if token != "" {
		query.Set("pageToken", token)
	}
	var out struct {
		NextPageToken string
		Prefixes      []string
		Items         []resource
	}
	if _, err := b.call(ctx, request{method: http.MethodGet, url: b.endpoint + b.objectsPath() + "?" + query.Encode()}, &out); err != nil {
		return object.Page{}, noBucket(err)
	}
	page := object.Page{Next: out.NextPageToken}
	for _, item := range out.Items {
		page.Entries = append(page.Entries, item.entry())
	}
	for _, folder := range out.Prefixes {
		page.Entries = append(page.Entries, object.Entry{Key: folder, Folder: true})
	}
	return page, nil
}

// noBucket explains a 404 from a call that needs no object.
func noBucket(err error) error {
	if object.FailureOf(err).Status == http.StatusNotFound {
		return object.Refusal(http.StatusNotFound, "", "the bucket does not exist")
	}
	return err
}
