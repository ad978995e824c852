#include "support/json.hpp"

#include <rapidjson/writer.h>

#include <cmath>

#include "support/escape.hpp"

namespace pevent::support {

struct Json::State {
  // RapidJSON's output stream.
  struct Sink {
    using Ch = char;
    std::string& out;
    void Put(char character) { out.push_back(character); }
    void Flush() {}
    friend void PutUnsafe(Sink& sink, char character) { sink.Put(character); }
  };

  explicit State(std::string& out) : sink{out}, writer(sink) {}

  // Writes the comma and the opening quote of a string that needs no escapes.
  std::string& open_plain_string() {
    writer.RawValue("\"", 1, rapidjson::kStringType);
    return sink.out;
  }

  Sink sink;
  rapidjson::Writer<Sink, rapidjson::UTF8<>, rapidjson::ASCII<>> writer;
  std::string text;
};

Json::Json(std::string& out) : state_(std::make_unique<State>(out)) {}
Json::~Json() = default;

Json& Json::begin_object() { return state_->writer.StartObject(), *this; }
Json& Json::end_object() { return state_->writer.EndObject(), *this; }
Json& Json::begin_array() { return state_->writer.StartArray(), *this; }
Json& Json::end_array() { return state_->writer.EndArray(), *this; }
Json& Json::key(std::string_view name) { return value(name); }
Json& Json::null() { return state_->writer.Null(), *this; }
Json& Json::value(bool flag) { return state_->writer.Bool(flag), *this; }
Json& Json::signed_value(std::int64_t number) { return state_->writer.Int64(number), *this; }
Json& Json::unsigned_value(std::uint64_t number) { return state_->writer.Uint64(number), *this; }

Json& Json::value(double number) {
  if (!std::isfinite(number)) return null();
  state_->writer.Double(number);
  return *this;
}

Json& Json::value(std::string_view text) {
  std::string& valid = state_->text;
  valid.clear();
  append_utf8(valid, text);
  state_->writer.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
  return *this;
}

Json& Json::hex(std::uint64_t number) {
  state_->open_plain_string().append(support::hex(number)).push_back('"');
  return *this;
}

Json& Json::hex(Bytes bytes) {
  std::string& out = state_->open_plain_string();
  append_hex(out, bytes);
  out.push_back('"');
  return *this;
}

Json& Json::end_line() {
  state_->sink.Put('\n');
  state_->writer.Reset(state_->sink);
  return *this;
}

}  // namespace pevent::support
