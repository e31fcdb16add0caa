package sheaf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"sheaf.invalid/sheaf/sheafpb"
)

const chunkBytes = 256 << 10

// Progress is told how many bytes of a file have been moved. The total is 0 while it is not known.
// It runs on the caller's goroutine, and may be nil.
type Progress func(done, total uint64)

func (p Progress) report(done, total uint64) {
	if p != nil {
		p(done, total)
	}
}

// Upload describes a file to send, and the message that carries it.
type Upload struct {
	_     growing
	Draft Draft
	// Name is the file's name. Only its last component is sent.
	Name string
	// MediaType is such as "image/png". The default is "application/octet-stream".
	MediaType string
	// Progress counts what the daemon has been given. Transfer events count what the relay has.
	Progress Progress
}

// SendFile sends the file at path. By default its name and media type come from the path.
func (c *Client) SendFile(ctx context.Context, group, path string, upload Upload) (*sheafpb.SendAttachmentResponse, error) {
	path, err := expandHome(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("sheaf: %w", err)
	}
	defer file.Close()
	upload.Name = cmp.Or(upload.Name, strings.ToValidUTF8(filepath.Base(path), "_"))
	if upload.MediaType == "" {
		// Without the charset, which package mime only guesses.
		upload.MediaType, _, _ = strings.Cut(mime.TypeByExtension(filepath.Ext(path)), ";")
	}
	return c.SendAttachment(ctx, group, file, upload)
}

// SendAttachment sends what is left of data as a file, in bounded memory. If reading fails, nothing
// is sent. To start again after a restart of the daemon, it needs data to be an [io.Seeker].
func (c *Client) SendAttachment(ctx context.Context, group string, data io.Reader, upload Upload) (*sheafpb.SendAttachmentResponse, error) {
	header := &sheafpb.SendAttachmentRequest{Message: withKey(upload.Draft.request(group)), Name: upload.Name, MediaType: upload.MediaType}
	source := newSource(data, upload.Progress)
	if size := source.total; size > 0 {
		header.Size = &size
	}
	var response *sheafpb.SendAttachmentResponse
	err := c.retry(ctx, header, func(ctx context.Context) (err error) {
		if err := source.rewind(); err != nil {
			return fmt.Errorf("sheaf: cannot rewind the attachment: %w", err)
		}
		response, err = c.upload(ctx, header, source)
		if source.seeker == nil && source.done > 0 {
			return lastAttempt{err}
		}
		return err
	})
	return response, err
}

// upload makes one attempt.
func (c *Client) upload(ctx context.Context, request *sheafpb.SendAttachmentRequest, source *source) (*sheafpb.SendAttachmentResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.api.SendAttachment(ctx)
	if err != nil {
		return nil, classify(err, nil, false)
	}
	// When Send fails, CloseAndRecv says why.
	for stream.Send(request) == nil && !request.Last {
		if request, err = source.next(); err != nil {
			return nil, fmt.Errorf("sheaf: cannot read the attachment: %w", err)
		}
	}
	response, err := stream.CloseAndRecv()
	// The daemon sends nothing without the last chunk.
	return response, classify(err, stream.Trailer(), request.Last)
}

// source cuts a reader into requests.
type source struct {
	reader   io.Reader
	progress Progress
	// seeker is nil if the reader cannot go back to start.
	seeker      io.Seeker
	start       int64
	done, total uint64
}

func newSource(reader io.Reader, progress Progress) *source {
	s := &source{reader: reader, progress: progress}
	// A pipe that is an *os.File has the method, but fails it.
	if seeker, ok := reader.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			s.seeker, s.start = seeker, start
			if end, err := seeker.Seek(0, io.SeekEnd); err == nil && end > start {
				s.total = uint64(end - start)
			}
		}
	}
	return s
}

func (s *source) rewind() error {
	if s.seeker == nil {
		return nil
	}
	s.done = 0
	_, err := s.seeker.Seek(s.start, io.SeekStart)
	return err
}

func (s *source) next() (*sheafpb.SendAttachmentRequest, error) {
	// io.ReadFull is no use here: it gives the same error for a short last chunk as a reader gives for a
	// download that was cut short.
	chunk := make([]byte, chunkBytes)
	size, err := s.reader.Read(chunk)
	for err == nil && size < chunkBytes {
		var more int
		more, err = s.reader.Read(chunk[size:])
		size += more
	}
	last := err == io.EOF
	if err != nil && !last {
		return nil, err
	}
	if s.done += uint64(size); last {
		s.total = s.done
	}
	s.progress.report(s.done, s.total)
	return &sheafpb.SendAttachmentRequest{Data: chunk[:size], Last: last}, nil
}
