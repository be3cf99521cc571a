package policies

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/maintainer/maintainer/internal/webhook"
)

// hookKeys are those of an entry of `notify`.
var hookKeys = keyList[webhook.Hook]{
	newKey("url", hookURL, func(h *webhook.Hook) **url.URL { return &h.URL },
		"Where to post. It is a secret, so write it as `${VARIABLE}`. An empty one turns the hook off"),
	newKey("on", events, func(h *webhook.Hook) *[]webhook.Event { return &h.On },
		"The events to post: `failure`, `recovery` and `erasure`"),
	newKey("format", unset(hidingURL(oneOf(webhook.Slack, webhook.Teams)), "by the URL"), func(h *webhook.Hook) *webhook.Format { return &h.Format },
		"The shape of the body. Slack's is plain JSON, and so suits any other receiver"),
}

var (
	hookURL = kind[*url.URL]{parse: parseHookURL, show: func(*url.URL) string { return none }}
	events  = hidingURL(kind[[]webhook.Event]{parseEvents, showEvents, names.form})
)

// parseHookURL takes an empty text for none, so that ${VARIABLE:-} works where the secret is not at hand.
func parseHookURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	return webhook.ParseURL(text)
}

// hidingURL keeps a URL that was put under the wrong key out of that key's error.
func hidingURL[T any](k kind[T]) kind[T] {
	parse := k.parse
	k.parse = func(text string) (value T, _ error) {
		if strings.Contains(text, "/") {
			return value, errors.New("it takes no URL; put that under `url`")
		}
		return parse(text)
	}
	return k
}

func parseEvents(text string) (chosen []webhook.Event, _ error) {
	items, _ := parseNames(text)
	for _, item := range items {
		event, err := oneOf(webhook.Events...).parse(item)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, event)
	}
	if chosen == nil {
		return nil, errors.New("it names no event; leave the key out for all of them")
	}
	return chosen, nil
}

func showEvents([]webhook.Event) string { return "all" }

func (l *loader) hook(entry *yaml.Node) {
	hook := webhook.Hook{Place: l.placeOf(entry).String()}
	hasURL := false
	faultsBefore := l.faults.count
	l.pairs(entry, "a hook's entry, such as `- url: ${SLACK_WEBHOOK}`,", func(key, value *yaml.Node) {
		if strings.Contains(key.Value, "/") {
			// The error for an unknown key would repeat the URL.
			l.fault(key, errors.New("write `url: `, with the space, before the hook's URL"))
			return
		}
		readKey(&l.walker, hookKeys, key.Value, key, value, func(name string, _ *yaml.Node, apply func(*webhook.Hook)) {
			hasURL = hasURL || name == "url"
			apply(&hook)
		})
	})
	if !hasURL && l.faults.count == faultsBefore {
		l.fault(entry, errors.New("this hook has no URL; add `url: ${VARIABLE}`"))
	}
	if hook.URL != nil {
		l.config.Hooks = withHook(l.config.Hooks, hook)
	}
}

// withHook joins the events of entries with one URL, as in two teams' files, so that it gets each message once.
func withHook(hooks []webhook.Hook, hook webhook.Hook) []webhook.Hook {
	i := slices.IndexFunc(hooks, func(known webhook.Hook) bool { return known.ID() == hook.ID() })
	if i < 0 {
		return append(hooks, hook)
	}
	known := hooks[i]
	hooks[i].On = slices.DeleteFunc(slices.Clone(webhook.Events), func(event webhook.Event) bool {
		return !known.Wants(event) && !hook.Wants(event)
	})
	return hooks
}
