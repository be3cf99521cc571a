package gcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/storage/internal/object"
)

// The statuses with which a resumable upload goes on, and is cancelled.
const (
	statusResumeIncomplete = 308
	statusCancelled        = 499
)

func (b *bucket) uploadURL(kind, key string) string {
	query := url.Values{"uploadType": {kind}, "name": {key}}
	if b.kmsKey != "" {
		query.Set("kmsKeyName", b.kmsKey)
	}
	return b.endpoint + "/upload" + b.objectsPath() + "?" + query.Encode()
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	r := request{http.MethodPost, b.uploadURL("media", key), http.Header{"Content-Type": {"application/octet-stream"}}, data}
	if ifAbsent {
		r.url += "&ifGenerationMatch=0"
	}
	_, err := b.call(ctx, r, nil)
	return onStatus(noBucket(err), http.StatusPreconditionFailed, object.Taken)
}

type upload struct {
	*Client
	session string
}

func (b *bucket) Begin(ctx context.Context, key string) (object.Upload, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	reply, err := b.call(ctx, request{http.MethodPost, b.uploadURL("resumable", key), header, []byte("{}")}, nil)
	if err != nil {
		return nil, noBucket(err)
	}
	session, err := reply.Location()
	if err != nil {
		return nil, errors.New("the server started no resumable upload")
	}
	// Behind a proxy or a mapped port, the server's idea of its own host is wrong.
	session.Scheme, session.Host = reply.Request.URL.Scheme, reply.Request.URL.Host
	return &upload{b.Client, session.String()}, nil
}

// Put may be repeated, since GCS ignores the bytes that it already has.
func (u *upload) Put(ctx context.Context, part object.Part) error {
	end, total := part.Offset+int64(len(part.Data)), "*"
	if part.Last {
		total = strconv.FormatInt(end, 10)
	}
	header := http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/%s", part.Offset, end-1, total)}}
	reply, err := u.call(ctx, request{http.MethodPut, u.session, header, part.Data}, nil)
	if err != nil {
		return err
	}
	finished := reply.StatusCode != statusResumeIncomplete
	if finished != part.Last || !finished && !strings.HasSuffix(reply.Header.Get("Range"), fmt.Sprint("-", end-1)) {
		return &object.Failure{Kind: object.Passing, Message: "the server did not keep all of a part"}
	}
	return nil
}

// Complete has nothing left to do after the last part.
func (u *upload) Complete(context.Context, int) error { return nil }

func (u *upload) Abort(ctx context.Context) error {
	_, err := u.call(ctx, request{method: http.MethodDelete, url: u.session}, nil)
	switch object.FailureOf(err).Status {
	case statusCancelled, http.StatusNotFound, http.StatusGone:
		return nil
	}
	return err
}
