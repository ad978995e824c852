// Writes JSON that is valid, and plain ASCII, whatever bytes a recording holds.
//
//   Json json(out);
//   json.begin_object().member("tid", tid).key("ips").begin_array();
//   json.value(Address{0x1000}).end_array().end_object().end_line();
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "pevent/types.hpp"

namespace pevent::support {

class Json {
 public:
  // Appends to `out`, which the caller may empty at any time.
  explicit Json(std::string& out);
  ~Json();

  Json& begin_object();
  Json& end_object();
  Json& begin_array();
  Json& end_array();
  Json& key(std::string_view name);
  // Ends a document with a newline, ready for the next of JSON Lines.
  Json& end_line();

  // Bytes that are not UTF-8 become the text \xNN.
  Json& value(std::string_view text);
  Json& value(const char* text) { return value(std::string_view(text)); }
  Json& value(bool flag);
  Json& value(double number);  // null unless finite
  Json& value(std::signed_integral auto number) { return signed_value(number); }
  Json& value(std::unsigned_integral auto number) { return unsigned_value(number); }
  Json& value(Address address) { return hex(raw(address)); }
  // perf's "none" is -1.
  Json& value(Pid pid) { return signed_value(static_cast<std::int32_t>(pid)); }
  Json& value(Tid tid) { return signed_value(static_cast<std::int32_t>(tid)); }
  Json& value(Cpu cpu) { return signed_value(static_cast<std::int32_t>(cpu)); }
  Json& value(Time time) { return unsigned_value(raw(time)); }
  Json& hex(std::uint64_t number);  // "0x1f"
  Json& hex(Bytes bytes);           // "1f00"
  Json& null();

  template <class T>
  Json& member(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  Json& signed_value(std::int64_t number);
  Json& unsigned_value(std::uint64_t number);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pevent::support
