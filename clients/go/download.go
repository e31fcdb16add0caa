package sheaf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sheaf.invalid/sheaf/sheafpb"
)

const (
	// With a number between them, these fit the 255 bytes that file systems allow.
	stemBytes      = 200
	extensionBytes = 32
	// namesakes is how many files in one folder can come from the same name.
	namesakes = 10_000
)

// wholeExtension finds ".tar.gz" and ".sql.zst.age" as well as ".png".
var wholeExtension = regexp.MustCompile(`(?i)(\.[a-z][a-z0-9]{0,4}(\.(gz|bz2|xz|zst|br|lz4?|gpg|age))+|\.tar\.[^.]+|\.[^.]+)$`)

// Download has the optional arguments of fetching a file.
type Download struct {
	_ growing
	// Progress counts what the daemon has fetched from the relay.
	Progress Progress
}

// ReadAttachment writes a message's file to w, in bounded memory. The daemon first fetches it from
// the relay, and checks it as a whole. If the daemon restarts, the writing
// goes on where it stopped.
func (c *Client) ReadAttachment(ctx context.Context, group, message string, w io.Writer, download Download) error {
	request := &sheafpb.ReadAttachmentRequest{Group: group, Message: message}
	var written uint64
	err := c.retry(ctx, request, func(ctx context.Context) error {
		skip := written
		return receive(ctx, c.api.ReadAttachment, request, func(response *sheafpb.ReadAttachmentResponse) error {
			if fetched := response.GetProgress(); fetched != nil {
				download.Progress.report(fetched.Done, fetched.Total)
				return nil
			}
			data := response.GetData()
			known := min(skip, uint64(len(data)))
			skip -= known
			size, err := w.Write(data[known:])
			if err != nil {
				return fmt.Errorf("sheaf: cannot write the attachment: %w", err)
			}
			written += uint64(size)
			return nil
		})
	})
	if err == nil {
		// The daemon reports nothing for a file that it has already.
		download.Progress.report(written, written)
	}
	return err
}

// SaveAttachment saves a message's file in an existing folder, for the user's eyes only, and returns
// its path. The sender's name for it is made harmless, and gets a number if it is taken: nothing is
// overwritten. A failure leaves no file.
func (c *Client) SaveAttachment(ctx context.Context, group, message, folder string, download Download) (string, error) {
	found, err := c.Message(ctx, group, message)
	if err != nil {
		return "", err
	}
	return save(folder, found.GetAttachment().GetName(), func(w io.Writer) error {
		return c.ReadAttachment(ctx, group, message, w, download)
	})
}

// save makes a new private file in folder, which gets its name only once write has succeeded.
func save(folder, name string, write func(io.Writer) error) (string, error) {
	folder, err := expandHome(folder)
	if err != nil {
		return "", err
	}
	folder = filepath.Clean(folder)
	partial, err := os.CreateTemp(folder, ".sheaf-*.part")
	if err != nil {
		return "", fmt.Errorf("sheaf: cannot save the file: %w", err)
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := write(partial); err != nil {
		return "", err
	}
	path, err := publish(partial, folder, name)
	if err != nil {
		return "", fmt.Errorf("sheaf: cannot save the file: %w", err)
	}
	return path, nil
}

// publish moves a finished file to the first free variant of name.
func publish(partial *os.File, folder, name string) (string, error) {
	if err := partial.Sync(); err != nil {
		return "", err
	}
	stem, extension := harmless(name)
	for number := 1; number <= namesakes; number++ {
		path := filepath.Join(folder, stem+extension)
		if number > 1 {
			path = filepath.Join(folder, fmt.Sprintf("%s (%d)%s", stem, number, extension))
		}
		// Renaming overwrites, so the name is claimed first. O_EXCL follows no symbolic link.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		claim.Close()
		if err := os.Rename(partial.Name(), path); err != nil {
			os.Remove(path)
			return "", err
		}
		return path, nil
	}
	return "", fmt.Errorf("%d files are named like %q: %w", namesakes, stem+extension, fs.ErrExist)
}

// harmless makes one component of a path that is neither hidden nor an option. The daemon does the
// like, but one that is reached over TCP has no say about this machine's files.
func harmless(name string) (stem, extension string) {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if steersDisplay(r) {
			return '_'
		}
		return r
	}, name)
	name = cmp.Or(strings.TrimLeft(name, ".- "), "attachment")
	if extension = wholeExtension.FindString(name); len(extension) > extensionBytes {
		extension = ""
	}
	stem = strings.TrimSuffix(name, extension)
	return strings.ToValidUTF8(stem[:min(len(stem), stemBytes)], ""), extension
}
