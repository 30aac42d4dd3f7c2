package recalld

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"recalld.dev/client/recalldv1"
)

// completed copies a request and fills in the org, the app and a request id where they are empty.
// It asks for large payloads. The caller's message stays as it was, so sending it again is a new
// write.
func completed[Request proto.Message](config Config, request Request) Request {
	message := shallowCopy(request.ProtoReflect())
	setDefault(message, "org_id", config.OrgID)
	setDefault(message, "request_id", uuid.NewString())
	for _, name := range []protoreflect.Name{"scope", "session"} {
		if field := message.Descriptor().Fields().ByName(name); field != nil {
			owner := shallowCopy(message.Get(field).Message())
			setDefault(owner, "org_id", config.OrgID)
			setDefault(owner, "app_name", config.AppName)
			message.Set(field, protoreflect.ValueOfMessage(owner))
		}
	}
	if field := message.Descriptor().Fields().ByName("include_large_payloads"); field != nil {
		message.Set(field, protoreflect.ValueOfBool(true))
	}
	switch request := message.Interface().(type) {
	case *recalldv1.RememberRequest:
		request.Memory = withSourceApp(request.Memory, config.AppName)
	case *recalldv1.UpdateMemoryRequest:
		request.Memory = withSourceApp(request.Memory, config.AppName)
	case *recalldv1.BatchRememberRequest:
		request.Memories = slices.Clone(request.Memories)
		for index, memory := range request.Memories {
			request.Memories[index] = withSourceApp(memory, config.AppName)
		}
	}
	return message.Interface().(Request)
}

func withSourceApp(memory *recalldv1.Memory, appName string) *recalldv1.Memory {
	if len(memory.GetSources()) == 0 {
		return memory
	}
	memory = proto.CloneOf(memory)
	for _, source := range memory.Sources {
		source.AppName = cmp.Or(source.AppName, appName)
	}
	return memory
}

func shallowCopy(message protoreflect.Message) protoreflect.Message {
	duplicate := message.New()
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		duplicate.Set(field, value)
		return true
	})
	return duplicate
}

func setDefault(message protoreflect.Message, name protoreflect.Name, value string) {
	if field := message.Descriptor().Fields().ByName(name); field != nil && !message.Has(field) {
		message.Set(field, protoreflect.ValueOfString(value))
	}
}

// NewMetadata is structpb.NewStruct, except that it refuses an integer that it would round.
func NewMetadata(values map[string]any) (*structpb.Struct, error) {
	if err := checkExact("metadata", values); err != nil {
		return nil, err
	}
	metadata, err := structpb.NewStruct(values)
	if err != nil {
		return nil, invalid("metadata", "must hold JSON values: "+err.Error())
	}
	return metadata, nil
}

func checkExact(path string, value any) error {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if err := checkExact(path+"."+key, item); err != nil {
				return err
			}
		}
	case []any:
		for index, item := range value {
			if err := checkExact(fmt.Sprintf("%s[%d]", path, index), item); err != nil {
				return err
			}
		}
	case int, int64, uint, uint64, json.Number:
		if integer, ok := new(big.Int).SetString(fmt.Sprint(value), 10); ok {
			if _, accuracy := integer.Float64(); accuracy != big.Exact {
				return invalid(path, fmt.Sprintf("would be rounded: send %v as a string", value))
			}
		}
	}
	return nil
}
