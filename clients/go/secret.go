package sheaf

import (
	"fmt"
	"io"
	"log/slog"
)

const redacted = "[secret]"

// Secret is a passphrase, a recovery phrase or a token. Packages fmt and log/slog print it as
// "[secret]"; convert it to a string to show it. Like any string, it cannot be wiped.
type Secret string

// Format implements [fmt.Formatter].
func (Secret) Format(state fmt.State, _ rune) { io.WriteString(state, redacted) }

// LogValue implements [slog.LogValuer].
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }
