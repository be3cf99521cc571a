package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	answerTime = 5 * time.Second

	// A hook that refuses a message gets it once more, after as long as it asks for within these bounds.
	shortestWait = time.Second
	longestWait  = 10 * time.Second
)

// client follows no redirect, which would turn the POST into a GET and so seem to succeed.
var client = &http.Client{
	Timeout:       answerTime,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Post sends a message, and returns nil once the hook has taken it.
func (h Hook) Post(ctx context.Context, message Message) error {
	body, err := json.Marshal(h.bodyOf(message))
	if err != nil {
		return err
	}
	retryIn, err := h.try(ctx, body)
	if retryIn == 0 {
		return err
	}
	select {
	case <-time.After(retryIn):
	case <-ctx.Done():
		return err
	}
	_, err = h.try(ctx, body)
	return err
}

// try returns 0 unless another try may help, and cannot make the message arrive twice.
func (h Hook) try(ctx context.Context, body []byte) (retryIn time.Duration, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL.String(), bytes.NewReader(body))
	if err != nil {
		return 0, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// Messages are rare, so a connection is not worth keeping.
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code/100 == 2 {
		return 0, nil
	}
	// The answer's own words may repeat the URL.
	err = fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	if code != http.StatusTooManyRequests && code != http.StatusServiceUnavailable {
		return 0, err
	}
	// A header that is no number of seconds gives the shortest wait.
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return min(max(time.Duration(seconds)*time.Second, shortestWait), longestWait), err
}

// withoutURL words an error anew, since those of the network name the host, which may be the secret.
func withoutURL(err error) error {
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("the process ended before it answered")
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host's name cannot be resolved")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate cannot be verified")
	case isNetErr && netErr.Timeout():
		return errors.New("it did not answer within " + units.Duration(answerTime))
	default:
		return errors.New("the connection to it failed")
	}
}
