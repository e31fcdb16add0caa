package sheaf

import (
	"fmt"
	"os"
	"strings"
)

// expandHome replaces a leading ~, which no shell does for a path from a program or its settings.
func expandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("sheaf: cannot expand the ~ in %q: %w", path, err)
	}
	return home + path[1:], nil
}
