// Package redact finds passwords in the text of job files.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Key reports whether a key's name says that its value is a secret.
func Key(name string) bool {
	return endsWithAny(name, "password", "passwd", "pwd", "passphrase", "keypass", "secret", "token", "accesskey", "secretkey", "privatekey", "apikey", "authorization")
}

// Address reports whether a key's name says that its value is an address, which may hold a password.
func Address(name string) bool {
	return endsWithAny(name, "url", "uri", "dsn", "path", "endpoint", "state")
}

func endsWithAny(name string, endings ...string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "")
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// patterns are compiled on first use, which most runs of the command never reach.
var patterns = sync.OnceValue(func() (p struct{ property, user, network, query *regexp.Regexp }) {
	p.property = regexp.MustCompile(`(?i)((?:^|[?&; ])\w*(?:password|passwd|pwd|passphrase|secret|token|accesskey|secretkey)=)('[^']*'|[^&; ]+)`)
	p.user = regexp.MustCompile(`^[\w+.:-]+://[^:/]*:|^[^:/]*:`)
	p.network = regexp.MustCompile(`@\w+\(`)
	p.query = regexp.MustCompile(`^(?:\d+|.*?@[^@/?]*)(?:/[^@?]*)?[?;]\w+=`)
	return p
})

// Passwords returns text with mask in the place of each password that it holds as a URL or
// a connection string does.
func Passwords(text, mask string) string {
	if strings.Contains(text, "=") {
		text = patterns().property.ReplaceAllString(text, "${1}"+strings.ReplaceAll(mask, "$", "$$"))
	}
	if start, end := userPassword(text); start < end {
		return text[:start] + mask + text[end:]
	}
	return text
}

// userPassword finds the password in user:password@host. It does not use net/url, since
// people leave the @ and / in their passwords unescaped.
func userPassword(text string) (start, end int) {
	if !strings.Contains(text, "@") {
		return 0, 0
	}
	user := patterns().user.FindString(text)
	rest := text[len(user):]
	if user == "" || !strings.Contains(user, "://") && !patterns().network.MatchString(rest) {
		return 0, 0 // neither a URL with a colon in its authority, nor user:password@tcp(host)
	}
	// An @ among the parameters after the path ends no password.
	if query := patterns().query.FindString(rest); query != "" {
		rest = query
	}
	return len(user), len(user) + strings.LastIndex(rest, "@")
}

// Value puts mask in the place of the password in a key's value, if that is an address.
func Value(key, text, mask string) string {
	if Address(key) || Scheme(text) != "" {
		return Passwords(text, mask)
	}
	return text
}

// Scheme returns that of a URL in lower case, past a "jdbc:" before it, and "" for a path.
func Scheme(place string) string {
	name, rest, found := strings.Cut(strings.TrimPrefix(strings.ToLower(place), "jdbc:"), ":")
	if found && (strings.HasPrefix(rest, "//") && len(name) > 1 || name == "sqlite") {
		return name
	}
	return ""
}
