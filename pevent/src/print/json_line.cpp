// {"type":3,"name":"COMM","offset":424,"misc":8192,"size":40,"record":{"pid":7,...},"sample_id":{...}}
#include "print/line.hpp"
#include "support/json.hpp"

namespace pevent {
namespace {

class JsonLine final : public Line {
 public:
  JsonLine(std::string& out, bool has_hex) : json_(out), has_hex_(has_hex) {}

  void begin(const Record& record) override {
    json_.begin_object().member("type", raw(record.type)).member("name", name(record.type));
    json_.member("offset", record.offset)
        .member("misc", record.misc)
        .member("size", record.bytes.size());
  }
  void end() override { json_.end_object().end_line(); }
  void begin_body() override { begin_group("record"); }
  void end_body() override { end_group(); }
  void begin_group(std::string_view name) override { key(name).begin_object(); }
  void end_group() override { json_.end_object(); }
  void begin_list(std::string_view name) override { key(name).begin_array(); }
  void end_list() override { json_.end_array(); }

  void number(std::string_view name, std::uint64_t value) override { key(name).value(value); }
  void signed_number(std::string_view name, std::int64_t value) override { key(name).value(value); }
  void real(std::string_view name, double value) override { key(name).value(value); }
  void hex(std::string_view name, std::uint64_t value) override {
    has_hex_ ? key(name).hex(value) : key(name).value(value);
  }
  void time(std::string_view name, Time value) override { key(name).value(value); }
  void text(std::string_view name, std::string_view value) override { key(name).value(value); }
  void bytes(std::string_view name, Bytes value) override { key(name).hex(value); }

 private:
  support::Json& key(std::string_view name) { return name.empty() ? json_ : json_.key(name); }

  support::Json json_;
  bool has_hex_;
};

}  // namespace

std::unique_ptr<Line> json_line(std::string& out, bool has_hex) {
  return std::make_unique<JsonLine>(out, has_hex);
}

}  // namespace pevent
