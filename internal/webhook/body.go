package webhook

import (
	"fmt"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/text/printable"
)

// These keep a message far below the 28 KB that Teams takes.
const (
	maxTitleRunes  = 500
	maxDetailRunes = 1000
)

// A Message is one piece of news. Its JSON fields are public, and hold the values as they are.
type Message struct {
	Event   Event     `json:"event"`
	Table   string    `json:"table"`
	Name    string    `json:"name"`
	Catalog string    `json:"catalog,omitempty"`
	Time    time.Time `json:"time"`

	// Title is one sentence, and Detail may be empty.
	Title  string `json:"title"`
	Detail string `json:"detail,omitempty"`
}

// Body is what every hook gets. Its JSON fields are public.
type Body struct {
	Message

	// Text is the title and the detail, as Slack shows them word for word.
	Text        string `json:"text"`
	Mrkdwn      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

// slackEscapes are the three that Slack asks for. They keep a name from being a link or from calling a whole channel.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (h Hook) bodyOf(message Message) any {
	message.Title = fmt.Sprintf("%.*s", maxTitleRunes, printable.Line(message.Title))
	message.Detail = fmt.Sprintf("%.*s", maxDetailRunes, printable.Lines(message.Detail, "  "))
	body := Body{Message: message, Text: slackEscapes.Replace(strings.TrimSpace(message.Title + "\n" + message.Detail))}
	if !h.isTeams() {
		return body
	}
	return teamsBody{Body: body, Type: "message", Attachments: []object{cardOf(message)}}
}

type object = map[string]any

type teamsBody struct {
	Body
	Type        string   `json:"type"`
	Attachments []object `json:"attachments"`
}

// cardOf makes an Adaptive Card.
func cardOf(message Message) object {
	blocks := []object{plainBlock(message.Title, "Bolder")}
	if message.Detail != "" {
		blocks = append(blocks, plainBlock(message.Detail, "Default"))
	}
	return object{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"contentUrl":  nil,
		"content": object{
			"$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
			"type":    "AdaptiveCard",
			"version": "1.2",
			"body":    blocks,
		},
	}
}

var cardFunctions = strings.NewReplacer("{{DATE", "{{ DATE", "{{TIME", "{{ TIME")

// plainBlock is a RichTextBlock, since a TextBlock would read Markdown in a name.
func plainBlock(text, weight string) object {
	// A card would replace {{DATE(...)}}, which it no longer sees with a space after the braces.
	text = cardFunctions.Replace(text)
	return object{"type": "RichTextBlock", "inlines": []object{{"type": "TextRun", "text": text, "weight": weight}}}
}
