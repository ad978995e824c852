// The block in which perf, like trace-cmd, stores tracepoint formats.
#include <algorithm>
#include <deque>
#include <map>

#include "pevent/tracefs.hpp"
#include "record/decoder.hpp"
#include "record/encoder.hpp"
#include "record/limits.hpp"

namespace pevent::tracefs {
namespace {

constexpr std::string_view tracing_magic = "\x17\x08\x44tracing";

struct StoredFile {
  Bytes text;
};

struct StoredSystem {
  std::string_view name;
  std::vector<StoredFile> formats;
};

// The part before the byte order is known.
struct StoredStart {
  std::string_view magic = tracing_magic, version = "0.6";
  bool big_endian = false;
  u8 long_size = 0;
};

struct StoredFormats {
  u32 page_size = 0;
  std::string_view page_label = "header_page", event_label = "header_event";
  StoredFile header_page{}, header_event{};
  std::vector<StoredFile> ftrace{};
  std::vector<StoredSystem> systems{};
};

void describe(auto& v, StoredFile& r) {
  v.bytes("file", r.text, v.count("file", u64{}, r.text.size()));
}

void describe(auto& v, StoredSystem& r) {
  v.text("system", r.name, 1);
  v.list("formats", r.formats, v.count("formats", u32{}, r.formats.size()));
}

void describe(auto& v, StoredStart& r) {
  v.chars("magic", r.magic, tracing_magic.size());
  v.require(r.magic == tracing_magic, "magic", "is wrong");
  v.text("version", r.version, 1);
  v("byte order", r.big_endian);
  v("size of long", r.long_size);
  v.require(r.long_size == 4 || r.long_size == 8, "size of long", "is neither 4 nor 8");
}

void describe(auto& v, StoredFormats& r) {
  v("page size", r.page_size);
  v.text("label", r.page_label, 1);
  v("header_page", r.header_page);
  v.text("label", r.event_label, 1);
  v("header_event", r.header_event);
  v.list("ftrace", r.ftrace, v.count("ftrace", u32{}, r.ftrace.size()));
  v.list("systems", r.systems, v.count("systems", u32{}, r.systems.size()));
}

// perf parses this description of a ring buffer page, and then has no use for it.
std::string page_header_text(const TracingData& data) {
  const auto field = [](const char* declaration, unsigned offset, unsigned size) {
    return std::string("\tfield: ") + declaration + ";\toffset:" + std::to_string(offset) +
           ";\tsize:" + std::to_string(size) + ";\tsigned:0;\n";
  };
  const unsigned start = 8U + data.long_size;
  return field("u64 timestamp", 0, 8) + field("local_t commit", 8, data.long_size) +
         field("int overwrite", 8, 1) + field("char data", start, data.page_size - start);
}

void add_formats(const StoredSystem& system, Bytes whole, TracingData& data) {
  for (const StoredFile& file : system.formats) {
    auto format = parse_format(as_text(file.text), data.long_size);
    if (format) {
      format->system = system.name.substr(0, limit::name_bytes);
      data.formats.push_back(std::move(*format));
    } else if (data.damage.size() < limit::reported_errors) {
      Error& error = data.damage.emplace_back(format.error());
      error.offset = error.offset.value_or(0) + static_cast<u64>(file.text.data() - whole.data());
    }
  }
}

}  // namespace

const Format* TracingData::find(const Attribute& event) const {
  if (event.type != event_type::tracepoint) return nullptr;
  const auto found =
      std::partition_point(formats.begin(), formats.end(),
                           [&](const Format& format) { return format.id < event.config; });
  return found != formats.end() && found->id == event.config ? &*found : nullptr;
}

Result<TracingData> parse_tracing_data(Bytes bytes) {
  if (bytes.empty()) return TracingData{};
  Layout layout;
  Decoder in(bytes, layout);
  StoredStart start;
  in("start", start);
  layout.order = start.big_endian ? ByteOrder::big : ByteOrder::little;
  StoredFormats stored;
  in("formats", stored);
  if (!in.ok()) return Error{in.code(), "", 0, "tracing data: " + in.cause()};

  TracingData data{layout.order, start.long_size, stored.page_size};
  add_formats({"ftrace", std::move(stored.ftrace)}, bytes, data);
  for (const StoredSystem& system : stored.systems) add_formats(system, bytes, data);
  std::sort(data.formats.begin(), data.formats.end(),
            [](const Format& a, const Format& b) { return a.id < b.id; });
  return data;
}

std::vector<u8> to_bytes(const TracingData& data) {
  std::deque<std::string> texts;
  const auto keep = [&](std::string text) {
    return StoredFile{as_bytes(texts.emplace_back(std::move(text)))};
  };
  std::map<std::string_view, std::vector<StoredFile>> by_system;
  for (const Format& format : data.formats)
    by_system[format.system].push_back(keep(to_text(format)));
  StoredFormats stored{.page_size = data.page_size, .header_page = keep(page_header_text(data))};
  for (auto& [system, files] : by_system) stored.systems.push_back({system, std::move(files)});

  std::vector<u8> bytes;
  Encoder out(bytes, {.order = data.order});
  out("start",
      StoredStart{.big_endian = data.order == ByteOrder::big, .long_size = data.long_size});
  out("formats", stored);
  // The sizes of kallsyms, printk formats and saved command lines.
  out.reserved(4 + 4 + 8);
  return bytes;
}

}  // namespace pevent::tracefs
