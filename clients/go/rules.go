package sheaf

import (
	"crypto/rand"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"sheaf.invalid/sheaf/sheafpb"
)

// rulesFor reads from daemon.proto whether a call may be made again although it may have taken effect,
// and whether its caller loses nothing by not knowing if it did.
func rulesFor(request proto.Message) (repeatable, harmless bool) {
	name := request.ProtoReflect().Descriptor().Name()
	// Every request is named after its call, which proto/check enforces.
	method := sheafpb.File_sheaf_daemon_v1_daemon_proto.Services().Get(0).Methods().ByName(name[:len(name)-len("Request")])
	level := method.Options().(*descriptorpb.MethodOptions).GetIdempotencyLevel()
	if upload, ok := request.(*sheafpb.SendAttachmentRequest); ok {
		request = upload.Message
	}
	keyed, ok := request.(hasKey)
	repeatable = level != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN || ok && keyed.GetIdempotencyKey() != ""
	return repeatable, level == descriptorpb.MethodOptions_NO_SIDE_EFFECTS || repeatable && method.IsStreamingServer()
}

type hasKey interface{ GetIdempotencyKey() string }

// withKey gives a request a random idempotency key, if it can have one and has none.
func withKey[Request proto.Message](request Request) Request {
	if keyed, ok := any(request).(hasKey); !ok || keyed.GetIdempotencyKey() != "" || !request.ProtoReflect().IsValid() {
		return request
	}
	copied := proto.CloneOf(request)
	fields := copied.ProtoReflect()
	fields.Set(fields.Descriptor().Fields().ByName("idempotency_key"), protoreflect.ValueOfString(rand.Text()))
	return copied
}
