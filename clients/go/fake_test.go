package sheaf_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/sheafpb"
)

const fakeFile = "first half, second half"

// A mishap is how the fake ends one call. Nil lets it succeed.
type mishap func(context.Context) error

func lost(context.Context) error { return status.Error(codes.Unavailable, "the answer is lost") }

func stopping(ctx context.Context) error {
	refusal := must(proto.Marshal(&sheafpb.Refusal{Reason: sheafpb.Reason_REASON_STOPPING}))
	check(grpc.SetTrailer(ctx, metadata.Pairs("sheaf-refusal-bin", string(refusal))))
	return status.Error(codes.Unavailable, "the daemon is stopping")
}

// fake is a daemon that fails at exact moments, which a real one cannot be made to do.
type fake struct {
	sheafpb.UnimplementedDaemonServiceServer
	server    *grpc.Server
	temporary bool

	mutex   sync.Mutex
	mishaps []mishap
	keys    []string
}

func newFake(t *testing.T, mishaps ...mishap) (context.Context, *sheaf.Client, *fake) {
	daemon := &fake{mishaps: mishaps}
	return bounded(t), open(t, daemon.serve(t), sheaf.Options{}).Client, daemon
}

// serve returns the home.
func (f *fake) serve(t *testing.T) string {
	// Short enough for a socket address.
	home := must(os.MkdirTemp("/tmp", "sheaf"))
	f.server = grpc.NewServer()
	sheafpb.RegisterDaemonServiceServer(f.server, f)
	go f.server.Serve(must(net.Listen("unix", filepath.Join(home, "sheafd.sock"))))
	t.Cleanup(func() {
		f.server.Stop()
		os.RemoveAll(home)
	})
	return home
}

// attempt notes a call with its idempotency key, and ends it with the next mishap.
func (f *fake) attempt(ctx context.Context, key string) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	number := len(f.keys)
	f.keys = append(f.keys, key)
	if number < len(f.mishaps) && f.mishaps[number] != nil {
		return f.mishaps[number](ctx)
	}
	return nil
}

// seen gives the key of each attempt so far.
func (f *fake) seen() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.keys)
}

func (f *fake) GetStatus(context.Context, *sheafpb.GetStatusRequest) (*sheafpb.GetStatusResponse, error) {
	return &sheafpb.GetStatusResponse{Temporary: f.temporary}, nil
}

func (f *fake) CreateGroup(ctx context.Context, request *sheafpb.CreateGroupRequest) (*sheafpb.CreateGroupResponse, error) {
	return &sheafpb.CreateGroupResponse{}, f.attempt(ctx, request.IdempotencyKey)
}

func (f *fake) AcceptGroup(ctx context.Context, _ *sheafpb.AcceptGroupRequest) (*sheafpb.AcceptGroupResponse, error) {
	return &sheafpb.AcceptGroupResponse{}, f.attempt(ctx, "")
}

func (f *fake) RotateKeys(ctx context.Context, _ *sheafpb.RotateKeysRequest) (*sheafpb.RotateKeysResponse, error) {
	return &sheafpb.RotateKeysResponse{}, f.attempt(ctx, "")
}

func (f *fake) SendMessage(ctx context.Context, request *sheafpb.SendMessageRequest) (*sheafpb.SendMessageResponse, error) {
	return &sheafpb.SendMessageResponse{}, f.attempt(ctx, request.IdempotencyKey)
}

// GetMessage gives the message's id as the name of its file.
func (f *fake) GetMessage(_ context.Context, request *sheafpb.GetMessageRequest) (*sheafpb.GetMessageResponse, error) {
	return &sheafpb.GetMessageResponse{Message: &sheafpb.Message{Attachment: &sheafpb.Attachment{Name: request.Message}}}, nil
}

// SendAttachment gives the file as the message's id.
func (f *fake) SendAttachment(stream sheafpb.DaemonService_SendAttachmentServer) error {
	whole := &sheafpb.SendAttachmentRequest{}
	for !whole.Last {
		part := must(stream.Recv())
		part.Data = append(whole.Data, part.Data...)
		proto.Merge(whole, part)
	}
	if err := f.attempt(stream.Context(), whole.Message.IdempotencyKey); err != nil {
		return err
	}
	return stream.SendAndClose(&sheafpb.SendAttachmentResponse{Id: string(whole.Data)})
}

// ReadAttachment has its mishap within the second chunk.
func (f *fake) ReadAttachment(_ *sheafpb.ReadAttachmentRequest, stream sheafpb.DaemonService_ReadAttachmentServer) error {
	file, err := []byte(fakeFile), f.attempt(stream.Context(), "")
	if err != nil {
		file = file[:11]
	}
	for chunk := range slices.Chunk(file, 8) {
		stream.Send(&sheafpb.ReadAttachmentResponse{Kind: &sheafpb.ReadAttachmentResponse_Data{Data: chunk}})
	}
	return err
}
