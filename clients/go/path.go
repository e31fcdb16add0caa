package sheaf

import (
	"fmt"
	"os"
	"path/filepath"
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

// absolute also frees a path from the working directory, which may change.
func absolute(path string) (string, error) {
	path, err := expandHome(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", fmt.Errorf("sheaf: %w", err)
	}
	return path, nil
}
