package webhook

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/maintainer/maintainer/internal/testutil/promise"
)

const hostile = "<!channel> *a* [b](http://c) & {{DATE(2030-01-07T12:00:00Z)}}\n"

func hookAt(t *testing.T, text string) Hook {
	parsed, err := ParseURL(text)
	if err != nil {
		t.Fatal(err)
	}
	return Hook{URL: parsed}
}

func TestFieldsArePromised(t *testing.T) { promise.Keep(t, "notify", promise.Fields("notify", Body{})) }

func TestANameStaysText(t *testing.T) {
	message := Message{Event: Failure, Name: hostile, Title: hostile, Detail: strings.Repeat("<", 100_000)}
	// Only the bodies are made, and nothing is sent.
	for address, wantsCard := range map[string]bool{
		"https://hooks.slack.com/services/T/B/X":               false,
		"https://logic.azure.com.example/hook":                 false,
		"https://prod-1.westeurope.logic.azure.com:443/w":      true,
		"https://a.b.environment.api.PowerPlatform.com/flow?a": true,
	} {
		raw, err := json.Marshal(hookAt(t, address).bodyOf(message))
		if err != nil || len(raw) > 28_000 {
			t.Fatalf("%d bytes: %v", len(raw), err)
		}
		var body struct {
			Text, Name  string
			Mrkdwn      *bool
			Attachments []struct {
				Content struct {
					Body []struct {
						Type    string
						Inlines []struct{ Text string }
					}
				}
			}
		}
		if err := json.Unmarshal(raw, &body); err != nil {
			t.Fatal(err)
		}
		isEscaped := strings.HasPrefix(body.Text, "&lt;!channel&gt; *a* [b](http://c) &amp; ") && !strings.ContainsAny(body.Text, "<>")
		if !isEscaped || *body.Mrkdwn || body.Name != hostile || strings.Count(body.Text, "\n") != 1 || wantsCard != (body.Attachments != nil) {
			t.Fatalf("%s gets %.500s", address, raw)
		}
		if !wantsCard {
			continue
		}
		title := body.Attachments[0].Content.Body[0]
		if title.Type != "RichTextBlock" || title.Inlines[0].Text != `<!channel> *a* [b](http://c) & {{ DATE(2030-01-07T12:00:00Z)}}\n` {
			t.Errorf("the card's title is %+v", title)
		}
	}
}

func TestAFailedPostDoesNotShowTheURL(t *testing.T) {
	var limited atomic.Bool
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/secret/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case r.URL.Path == "/secret/gone":
			http.Error(w, r.URL.Path, http.StatusNotFound)
		case r.URL.Path == "/secret/busy" && !limited.Swap(true):
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	server := httptest.NewServer(handler)
	defer server.Close()
	untrusted := httptest.NewTLSServer(handler)
	defer untrusted.Close()

	if err := hookAt(t, server.URL+"/secret/busy").Post(t.Context(), Message{}); err != nil {
		t.Errorf("a hook that was busy once: %v", err)
	}
	for address, want := range map[string]string{
		server.URL + "/secret/moved":                                "it answered 302 Found",
		server.URL + "/secret/gone":                                 "it answered 404 Not Found",
		untrusted.URL + "/secret":                                   "its certificate cannot be verified",
		strings.Replace(server.URL, "http", "https", 1) + "/secret": "the connection to it failed",
	} {
		if err := hookAt(t, address).Post(t.Context(), Message{}); err == nil || err.Error() != want {
			t.Errorf("%s gives %v, want %q", address, err, want)
		}
	}
}
