package sqltext

import (
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/table/scalar"
)

// A constant is a string, a float64, a time.Time or an interval. It is nil where we cannot work it out.
type constant any

type interval struct {
	months  int
	seconds float64
}

const secondsPerDay = scalar.SecondsPerDay

var units = map[string]interval{
	"second": {seconds: 1}, "minute": {seconds: 60}, "hour": {seconds: 3600}, "day": {seconds: secondsPerDay},
	"week": {seconds: 7 * secondsPerDay}, "month": {months: 1}, "quarter": {months: 3}, "year": {months: 12},
}

// literal works out an expression such as current_date - INTERVAL 7 DAYS, since how far back a query reaches decides what it reads.
func (p *parser) literal(tokens []token) filter.Literal {
	// A long number must keep its digits, since its column may hold strings.
	if len(tokens) == 1 && tokens[0].kind == number {
		return filter.Known(tokens[0].text)
	}
	switch value := p.constant(tokens).(type) {
	case string:
		return filter.Known(value)
	case float64:
		// Rounding makes 0.06 + 0.01 the decimal that was meant.
		return filter.Known(strconv.FormatFloat(value, 'g', 15, 64))
	case time.Time:
		return filter.Known(strings.TrimSuffix(value.Format(time.DateTime), " 00:00:00"))
	default:
		return filter.Literal{}
	}
}

// constant adds up the parts between + and -.
func (p *parser) constant(tokens []token) constant {
	tokens = unwrapped(tokens)
	var sum constant
	start := 0
	for end := 1; end <= len(tokens); end++ {
		endsPart := end == len(tokens) || tokens[end].isAny("+", "-") && tokens[end-1].kind != symbol && !tokens[end-1].is("interval")
		if !endsPart {
			continue
		}
		part := p.product(tokens[start:end])
		if start == 0 {
			sum = part
		} else {
			sum = added(sum, part)
		}
		start = end
	}
	return sum
}

func (p *parser) product(tokens []token) constant {
	sign := 1.0
	for len(tokens) > 0 && tokens[0].isAny("+", "-") {
		if tokens[0].is("-") {
			sign = -sign
		}
		tokens = tokens[1:]
	}
	factors := split(tokens, "*")
	product := p.primary(factors[0])
	for _, factor := range factors[1:] {
		product = multiplied(product, p.primary(factor))
	}
	if sign < 0 {
		return multiplied(product, sign)
	}
	return product
}

func (p *parser) primary(tokens []token) constant {
	if len(tokens) == 0 {
		return nil
	}
	if value, typeName := castOf(tokens); typeName != "" {
		return converted(p.constant(value), typeName)
	}
	if tokens[0].is("interval") {
		return intervalOf(tokens[1:])
	}
	if function, arguments := callOf(tokens); function != "" {
		return p.call(function, arguments)
	}
	first := tokens[0]
	switch {
	case len(tokens) == 2 && first.kind == word && tokens[1].kind == text:
		return converted(tokens[1].text, first.text)
	case len(tokens) > 1 || first.isQuery():
		return nil
	case first.kind == text || first.kind == doubleQuoted || first.isAny("true", "false"):
		return first.text
	case first.kind == number:
		return converted(first.text, "double")
	case first.isBracket():
		return p.constant(first.inner)
	case first.isAny("current_date", "current_timestamp", "localtimestamp"):
		return p.call(first.text, nil)
	default:
		return nil
	}
}

func (p *parser) call(function string, arguments [][]token) constant {
	switch {
	case function == "current_date" || function == "today" || function == "curdate":
		return converted(p.now.UTC(), "date")
	case function == "current_timestamp" || function == "localtimestamp" || function == "now" || function == "getdate":
		return p.now.UTC()
	case len(arguments) == 3 && (function == "date_add" || function == "dateadd" || function == "timestampadd"):
		return added(p.constant(arguments[2]), multiplied(unitOf(arguments[0]), p.constant(arguments[1])))
	case len(arguments) != 2:
		return nil
	case function == "date_add" || function == "dateadd":
		return added(p.constant(arguments[0]), p.constant(arguments[1]))
	case function == "date_sub":
		return added(p.constant(arguments[0]), multiplied(p.constant(arguments[1]), -1.0))
	case function == "add_months":
		return added(p.constant(arguments[0]), multiplied(units["month"], p.constant(arguments[1])))
	case function == "date_trunc":
		return truncated(converted(p.constant(arguments[1]), "timestamp"), unitOf(arguments[0]))
	default:
		return nil
	}
}

func unitOf(tokens []token) constant {
	if len(tokens) != 1 {
		return nil
	}
	return unitNamed(tokens[0].text)
}

func unitNamed(name string) constant {
	if unit, isKnown := units[strings.TrimSuffix(strings.ToLower(name), "s")]; isKnown {
		return unit
	}
	return nil
}

// intervalOf takes '7' DAY, 7 DAYS and '7 days'.
func intervalOf(tokens []token) constant {
	var spelling string
	for _, t := range tokens[:min(len(tokens), 3)] {
		spelling += t.text
		if !t.is("-") {
			spelling += " "
		}
	}
	words := strings.Fields(strings.TrimSuffix(spelling, "( "))
	if len(words) != 2 {
		return nil
	}
	return multiplied(unitNamed(words[1]), converted(words[0], "double"))
}

func converted(value constant, typeName string) constant {
	spelling, isText := value.(string)
	switch {
	case typeName == "date":
		return truncated(converted(value, "timestamp"), units["day"])
	case !isText || typeName == "varchar" || typeName == "string" || typeName == "char" || typeName == "uuid":
		return value
	case strings.HasPrefix(typeName, "timestamp"):
		micros, err := scalar.Parse(nil, parquet.TimestampType(true), strings.TrimSuffix(spelling, " UTC"))
		if err != nil {
			return nil
		}
		return time.UnixMicro(parquet.Integer(micros)).UTC()
	}
	parsed, err := strconv.ParseFloat(spelling, 64)
	if err != nil {
		return nil
	}
	return parsed
}

func truncated(value, unit constant) constant {
	instant, isInstant := value.(time.Time)
	step, isStep := unit.(interval)
	switch {
	case !isInstant || !isStep:
		return nil
	case step.months > 0:
		month := (int(instant.Month())-1)/step.months*step.months + 1
		return time.Date(instant.Year(), time.Month(month), 1, 0, 0, 0, 0, time.UTC)
	default:
		return instant.Truncate(time.Duration(step.seconds) * time.Second)
	}
}

// added takes a number that is added to a date for days.
func added(a, b constant) constant {
	x, aIsNumber := a.(float64)
	y, bIsNumber := b.(float64)
	if aIsNumber && bIsNumber {
		return x + y
	}
	if bIsNumber {
		b = multiplied(units["day"], y)
	}
	instant, isInstant := converted(a, "timestamp").(time.Time)
	step, isStep := b.(interval)
	if !isInstant || !isStep {
		return nil
	}
	return instant.AddDate(0, step.months, 0).Add(time.Duration(step.seconds) * time.Second)
}

func multiplied(a, b constant) constant {
	if _, isStep := b.(interval); isStep {
		a, b = b, a
	}
	factor, isNumber := b.(float64)
	if !isNumber {
		return nil
	}
	switch a := a.(type) {
	case float64:
		return a * factor
	case interval:
		return interval{months: int(float64(a.months) * factor), seconds: a.seconds * factor}
	default:
		return nil
	}
}
