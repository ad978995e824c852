#include "builders.hpp"

namespace pevent::test {

Buffer spelled(std::string_view spelling) {
  Buffer bytes;
  while (!spelling.empty()) {
    std::size_t used = 1;
    if (spelling[0] == '\'') {
      used = spelling.find('\'', 1) + 1;
      bytes.insert(bytes.end(), spelling.begin() + 1, spelling.begin() + used - 1);
    } else if (spelling[0] == '_') {
      bytes.resize(bytes.size() + std::stoul(std::string(spelling.substr(1)), &used));
      ++used;
    } else if (spelling[0] != ' ') {
      bytes.push_back(
          static_cast<std::uint8_t>(std::stoul(std::string(spelling.substr(0, 2)), &used, 16)));
      if (used != 2) throw std::invalid_argument("half a byte at " + std::string(spelling));
    }
    spelling.remove_prefix(used);
  }
  return bytes;
}

Buffer operator+(Buffer front, const Buffer& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void poke(Buffer& bytes, std::size_t offset, std::uint64_t value, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    bytes.at(offset + i) = static_cast<std::uint8_t>(value >> 8 * i);
}

std::string printed(const Record& record, const tracefs::TracingData* tracing) {
  std::string line;
  static_cast<void>(Printer(line, Printer::Style::text, tracing).print(record));
  line.pop_back();
  return line.substr(line.find(' ') + 1);
}

std::string printed(const Buffer& bytes, const Layout& layout) {
  return printed(frame(bytes, 0, layout).value());
}

void check_bytes_and_text(const Buffer& written, std::string_view spelling, std::string_view text,
                          const Layout& layout) {
  const Buffer bytes = spelled(spelling);
  BOOST_TEST_CONTEXT(text) {
    BOOST_TEST(hex(written) == hex(bytes));
    BOOST_TEST(printed(bytes, layout) == text);
    Buffer again;
    rewrite(again, frame(bytes, 0, layout).value(), layout.order).value();
    BOOST_TEST(hex(again) == hex(bytes));
  }
}

Event event_with(std::uint64_t sample_type, std::vector<std::uint64_t> ids, std::string name) {
  return {
      {.type = event_type::software, .sample_type = sample_type, .flags = attr_flag::sample_id_all},
      std::move(ids),
      std::move(name)};
}

Buffer recording(const std::function<void(Writer&)>& write, const WriterOptions& options) {
  Buffer bytes;
  Writer writer = Writer::to_memory(bytes, options);
  write(writer);
  writer.finish().value();
  return bytes;
}

void write_comm(Writer& writer, std::string_view name, std::uint64_t time, std::size_t event) {
  writer.write(Comm{Pid{7}, Tid{7}, name}, {Pid{7}, Tid{7}, Time{time}}, event);
}

Buffer recording_of(const std::vector<std::string>& names, const WriterOptions& options) {
  return recording(
      [&](Writer& writer) {
        writer.add_event(event_with(tid_and_time));
        std::uint64_t time = 0;
        for (const std::string& name : names) write_comm(writer, name, ++time);
      },
      options);
}

std::string story(const Reader& reader, Order order) {
  std::string words;
  for (const Record& record : reader.records(order).value()) {
    if (!words.empty()) words += ' ';
    words += record.type == Comm::type ? parse<Comm>(record).value().comm : name(record.type);
  }
  return words;
}

std::string messages(const std::vector<Error>& errors) {
  std::string text;
  for (const Error& error : errors) text += (text.empty() ? "" : "\n") + error.message();
  return text;
}

}  // namespace pevent::test
