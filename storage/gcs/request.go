package gcs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/maintainer/maintainer/storage/internal/object"
)

const maxErrorBytes = 64 << 10

type request struct {
	method string
	url    string
	header http.Header
	body   []byte
}

// send returns a successful reply, whose body the caller closes.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("the request's URL is malformed") // an upload's URL is a secret
	}
	if r.header != nil {
		out.Header = r.header
	}
	if err := c.authorize(ctx, out.Header); err != nil {
		return nil, object.NoCredentials(err)
	}
	reply, err := c.http.Do(out)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode < 300 || reply.StatusCode == statusResumeIncomplete && r.method == http.MethodPut {
		return reply, nil
	}
	defer reply.Body.Close()
	return nil, refusal(reply)
}

// call sends a request, and decodes the reply into result unless that is nil.
func (c *Client) call(ctx context.Context, r request, result any) (*http.Response, error) {
	reply, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && result != nil && json.Unmarshal(body, result) != nil {
		err = errors.New("the reply cannot be understood; is the endpoint right?")
	}
	return reply, err
}

func refusal(reply *http.Response) *object.Failure {
	var body struct{ Error struct{ Message string } }
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorBytes)) // the status is enough
	_ = json.Unmarshal(text, &body)
	if body.Error.Message == http.StatusText(reply.StatusCode) {
		body.Error.Message = ""
	}
	return object.Refusal(reply.StatusCode, "", body.Error.Message)
}

// onStatus gives a kind to the failures that have one status.
func onStatus(err error, status int, kind object.Kind) error {
	if f := object.FailureOf(err); f.Status == status {
		f.Kind = kind
		return &f
	}
	return err
}
