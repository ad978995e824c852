// 0x1a8 COMM misc=0x2000 pid=7 tid=7 comm="sh" sample_id={pid=7 tid=7 time=12.000000345}
#include <charconv>

#include "print/line.hpp"
#include "record/names.hpp"
#include "support/escape.hpp"

namespace pevent {
namespace {

class TextLine final : public Line {
 public:
  explicit TextLine(std::string& out) : out_(out) {}

  void begin(const Record& record) override {
    first_ = true;
    hex("", record.offset);
    out_ += ' ';
    out_ += name(record.type);
    if (!is_known(record.type)) number("type", raw(record.type));
    if (record.misc != 0) hex("misc", record.misc);
  }
  void end() override { out_ += '\n'; }
  void begin_body() override {}
  void end_body() override {}
  void begin_group(std::string_view name) override { open(name, '{'); }
  void end_group() override { close('}'); }
  void begin_list(std::string_view name) override { open(name, '['); }
  void end_list() override { close(']'); }

  void number(std::string_view name, std::uint64_t value) override { label(name), digits(value); }
  void signed_number(std::string_view name, std::int64_t value) override {
    label(name), digits(value);
  }
  void real(std::string_view name, double value) override { label(name), digits(value); }

  void hex(std::string_view name, std::uint64_t value) override {
    label(name);
    out_ += "0x";
    digits(value, 16);
  }

  // In seconds, as --time takes it.
  void time(std::string_view name, Time value) override {
    constexpr std::uint64_t second = 1'000'000'000;
    number(name, raw(value) / second);
    digits(second + raw(value) % second);
    out_[out_.size() - 10] = '.';
  }

  void text(std::string_view name, std::string_view value) override {
    open(name, '"');
    for (std::size_t quote = 0; (quote = value.find('"')) != std::string_view::npos;
         value.remove_prefix(quote + 1)) {
      support::append_escaped(out_, value.substr(0, quote));
      out_ += "\\\"";
    }
    support::append_escaped(out_, value);
    close('"');
  }

  void bytes(std::string_view name, Bytes value) override {
    constexpr std::size_t longest_shown = 128;
    label(name);
    if (value.size() <= longest_shown) return support::append_hex(out_, value);
    out_ += '<';
    digits(value.size());
    out_ += " bytes>";
  }

 private:
  // A tracepoint's field names come from the recording.
  void label(std::string_view name) {
    if (!std::exchange(first_, false)) out_ += ' ';
    if (name.empty()) return;
    support::append_escaped(out_, name);
    out_ += '=';
  }

  void open(std::string_view name, char bracket) {
    label(name);
    out_ += bracket;
    first_ = true;
  }

  void close(char bracket) {
    out_ += bracket;
    first_ = false;
  }

  void digits(auto value, auto... base) {
    char text[32];
    const char* end = std::to_chars(text, text + sizeof text, value, base...).ptr;
    out_.append(text, static_cast<std::size_t>(end - text));
  }

  std::string& out_;
  bool first_ = true;
};

}  // namespace

std::unique_ptr<Line> text_line(std::string& out) { return std::make_unique<TextLine>(out); }

}  // namespace pevent
