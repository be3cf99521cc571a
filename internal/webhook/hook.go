// Package webhook posts messages to Slack, Teams or any other URL. Whoever
// knows such a URL can post to it, so no part of one is in any error or log.
package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// An Event is what a message is about.
type Event string

// The events. Their names are in policies and in messages.
const (
	Failure  Event = "failure"
	Recovery Event = "recovery"
	Erasure  Event = "erasure"
)

// Events lists them all.
var Events = []Event{Failure, Recovery, Erasure}

// A Format is the shape of a message's body.
type Format string

// Slack's format also suits any receiver of plain JSON. Teams takes only cards.
const (
	Slack Format = "slack"
	Teams Format = "teams"
)

// teamsDomains are those of Teams's workflows, and of its older connectors.
var teamsDomains = []string{".logic.azure.com", ".powerplatform.com", ".webhook.office.com"}

// A Hook is one receiver of messages.
type Hook struct {
	URL *url.URL

	// On is nil for all events, and Format is empty where the URL's host decides.
	On     []Event
	Format Format

	// Place says where the policy gives the hook, and stands for it in logs.
	Place string
}

// ParseURL does not repeat a URL that it rejects.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("write it as a URL that begins with https://, or as ${VARIABLE}")
	}
	return parsed, nil
}

// ID tells hooks apart in stored files, without giving their URLs away.
func (h Hook) ID() string {
	sum := sha256.Sum256([]byte(h.URL.String()))
	return hex.EncodeToString(sum[:8])
}

// Wants reports whether the hook is to be told of an event.
func (h Hook) Wants(event Event) bool { return h.On == nil || slices.Contains(h.On, event) }

func (h Hook) isTeams() bool {
	if h.Format != "" {
		return h.Format == Teams
	}
	host := strings.ToLower(h.URL.Hostname())
	return slices.ContainsFunc(teamsDomains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}
