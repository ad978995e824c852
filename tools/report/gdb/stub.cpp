#include "report/gdb/stub.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "report/gdb/packets.hpp"
#include "report/text.hpp"

namespace ptsb::report::gdb {
namespace {

constexpr const char* error_reply = "E01";

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

struct Extent {
  std::uint64_t start = 0, size = 0;
};

// "START,SIZE". A reply may hold less than was asked for.
std::optional<Extent> extent_of(std::string_view text) {
  const auto start = hex_number(take_field(text, ','));
  const auto size = hex_number(text);
  if (!start || !size) return {};
  return Extent{*start, std::min<std::uint64_t>(*size, longest_packet / 2)};
}

bool is_any_thread(std::string_view id) {
  const std::string_view tid = id.substr(id.find('.') + 1);
  return tid == "0" || tid == "-1";
}

}  // namespace

std::optional<std::string> Stub::answer(std::string_view packet) {
  const std::string_view rest = packet.substr(packet.empty() ? 0 : 1);
  switch (packet.empty() ? '\0' : packet.front()) {
    case '?':
      return "T05thread:" + thread_id(debuggee_.tasks().front()) + ';';
    case 'H':
      return select(rest);
    case 'T':
      return task_named(rest) != nullptr ? "OK" : error_reply;
    case 'g':
      return current_->stop.registers;
    case 'm':
      return memory(rest);
    case 'c':
    case 'C':
    case 's':
    case 'S':
      return resume(packet);
    // gdb checks breakpoints itself as it replays. Watchpoints would never fire, and are refused.
    case 'Z':
    case 'z':
      if (!rest.starts_with("0,") && !rest.starts_with("1,")) return error_reply;
      return extent_of(rest.substr(2)) ? "OK" : error_reply;
    case 'G':
    case 'M':
    case 'P':
    case 'X':
      return error_reply;
    case 'k':
      is_over_ = true;
      return {};
    case 'D':
      return "OK";
    default:
      return query(packet);
  }
}

std::string Stub::thread_id(const Task& task) const {
  return fmt::format("p{:x}.{:x}", raw(debuggee_.pid()), raw(task.end->place.thread.tid));
}

Stub::Task* Stub::task_named(std::string_view id) const {
  if (take_prefix(id, "p") && hex_number(take_field(id, '.')) != raw(debuggee_.pid()))
    return nullptr;
  const auto tid = hex_number(id);
  for (Task& task : debuggee_.tasks()) {
    if (tid == raw(task.end->place.thread.tid)) return &task;
  }
  return nullptr;
}

std::string Stub::select(std::string_view packet) {
  const bool is_general = take_prefix(packet, "g");
  if (!is_general && !take_prefix(packet, "c")) return error_reply;
  Task* const task = task_named(packet);
  if (task == nullptr && !is_any_thread(packet)) return error_reply;
  if (!is_general) resumed_ = task;
  if (is_general && task != nullptr) current_ = task;
  return "OK";
}

// gdb asks for this only past the end of the trace.
std::string Stub::resume(std::string_view packet) {
  if (packet.size() > 1 && !hex_number(packet.substr(1))) return error_reply;
  if (resumed_ != nullptr) current_ = resumed_;
  return "T05replaylog:end;thread:" + thread_id(*current_) + ';';
}

std::string Stub::memory(std::string_view range) const {
  constexpr std::uint64_t line_size = 64;
  const auto extent = extent_of(range);
  if (!extent) return error_reply;
  const ProcessImage& image = debuggee_.image();
  std::string reply;
  for (std::uint64_t left = extent->size; left != 0;) {
    const Address at{extent->start + extent->size - left};
    Bytes bytes = current_->stop.is_in_core ? image.read_core(at, left) : Bytes();
    if (bytes.empty()) bytes = image.read_constant(at, left);
    if (bytes.empty()) break;
    reply += hex(bytes);
    left -= bytes.size();
  }
  // gdb reads code in whole lines of its cache, and misses a `ret` in one that is cut short.
  const bool is_line = extent->size == line_size && extent->start % line_size == 0;
  if (is_line && !reply.empty() && image.is_code(Address{extent->start}))
    reply.resize(2 * line_size, '0');
  return reply.empty() ? error_reply : reply;
}

std::string Stub::query(std::string_view packet) {
  if (packet.starts_with("qSupported")) {
    return fmt::format(
        "PacketSize={:x};QStartNoAckMode+;multiprocess+;swbreak+;Qbtrace:bts+;Qbtrace:off+;"
        "qXfer:features:read+;qXfer:exec-file:read+;qXfer:threads:read+;qXfer:auxv:read+;"
        "qXfer:libraries-svr4:read+;qXfer:btrace-conf:read+;qXfer:btrace:read+",
        longest_packet);
  }
  if (packet == "qC") return "QC" + thread_id(*current_);
  if (packet.starts_with("qAttached")) return "1";
  if (packet == "Qbtrace:bts" || packet == "Qbtrace:off") {
    std::erase(delivered_, current_);
    return "OK";
  }
  if (packet.starts_with("vKill;")) return "OK";
  if (take_prefix(packet, "qXfer:")) return transfer(packet);
  if (take_prefix(packet, "qptsb.")) return script_query(packet);
  if (take_prefix(packet, "qRcmd,")) {
    const auto command = from_hex(packet);
    return command ? to_hex(monitor(*command)) : error_reply;
  }
  return "";
}

std::string Stub::monitor(std::string_view command) {
  if (command == "why") return debuggee_.opening();
  std::string text;
  for (Task& task : debuggee_.tasks()) {
    if (command == "gaps" || command == fmt::format("gaps {}", raw(task.end->place.thread.tid)))
      text += debuggee_.gaps(task);
  }
  return !text.empty() ? text
                       : "monitor why         What happened, as said at the start\n"
                         "monitor gaps [TID]  The gaps and the uncertain flow in each history\n";
}

// For the script that `ptsb gdb` loads. Numbers and text are in hex.
std::string Stub::script_query(std::string_view request) {
  const std::string_view what = take_field(request, ':');
  Task* const task = task_named(request);
  if (task == nullptr) return error_reply;
  std::string reply;
  if (what == "stack") {
    reply = fmt::format("{:x}", raw(task->stop.pc));
    // The trace cannot count the frames of such a recursion, but memory has them.
    if (task->stop.is_in_core && task->end->cycle_recurses) return '=' + reply;
    for (const Address address : task->history
                                     ? task->history->return_addresses
                                     : return_addresses(task->end->stack, debuggee_.mode()))
      reply += fmt::format(";{:x}", raw(address));
  } else if (what == "marks") {
    for (const History::Mark& mark : debuggee_.history(*task).marks)
      reply += fmt::format("{:x},{:x},{};", mark.first, mark.last, to_hex(mark.text));
  } else if (what == "core") {
    reply = task->stop.is_in_core ? "1" : "0";
  } else {
    return error_reply;
  }
  return '=' + reply;
}

// "OBJECT:read:ANNEX:OFFSET,SIZE"
std::string Stub::transfer(std::string_view request) {
  const std::string_view object = take_field(request, ':');
  if (take_field(request, ':') != "read") return error_reply;
  const std::string_view annex = take_field(request, ':');
  const auto extent = extent_of(request);
  if (!extent || extent->size == 0) return error_reply;
  if (std::string name = fmt::format("{}:{}", object, annex);
      extent->start == 0 || name != transferred_name_) {
    auto made = document(object, annex);
    if (!made) return error_reply;
    transferred_ = *std::move(made);
    transferred_name_ = std::move(name);
  }
  if (extent->start > transferred_.size()) return error_reply;
  const bool is_last = transferred_.size() - extent->start <= extent->size;
  return (is_last ? 'l' : 'm') + transferred_.substr(extent->start, extent->size);
}

std::optional<std::string> Stub::document(std::string_view object, std::string_view annex) {
  if (object == "auxv") return auxiliary_vector();
  if (object == "libraries-svr4") return libraries();
  if (object == "btrace") return branch_trace(annex);
  if (object == "btrace-conf") return R"(<btrace-conf version="1.0"><bts/></btrace-conf>)";
  if (object == "features" && annex == "target.xml") {
    return fmt::format("<target><architecture>{}</architecture><osabi>GNU/Linux</osabi></target>",
                       debuggee_.mode() == Mode::bits64 ? "i386:x86-64" : "i386");
  }
  if (object == "threads") {
    std::string xml = "<threads>";
    for (const Task& task : debuggee_.tasks()) {
      xml += fmt::format(R"(<thread id="{}" name="{}"/>)", thread_id(task),
                         xml_text(task.end->place.thread.comm));
    }
    return xml + "</threads>";
  }
  return object == "exec-file" ? program_path() : std::nullopt;
}

std::optional<std::string> Stub::program_path() const {
  const std::span<const LoadedObject> objects = debuggee_.image().objects();
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (objects[i].role == LoadedObject::Role::program) return paths_[i];
  }
  return {};
}

// gdb relocates the program by AT_ENTRY, and the dynamic linker by AT_BASE.
std::string Stub::auxiliary_vector() const {
  std::string bytes;
  const auto add = [&](std::uint64_t type, std::uint64_t value) {
    for (const std::uint64_t word : {type, value})
      bytes.append(reinterpret_cast<const char*>(&word), debuggee_.mode() == Mode::bits64 ? 8 : 4);
  };
  for (const LoadedObject& object : debuggee_.image().objects()) {
    if (object.role == LoadedObject::Role::program) add(AT_ENTRY, raw(object.entry));
    if (object.role == LoadedObject::Role::dynamic_linker) add(AT_BASE, object.bias);
  }
  add(AT_NULL, 0);
  return bytes;
}

// gdb needs the address of a link map for each, but only to tell them apart.
std::string Stub::libraries() const {
  std::string xml = R"(<library-list-svr4 version="1.0">)";
  const std::span<const LoadedObject> objects = debuggee_.image().objects();
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (objects[i].role == LoadedObject::Role::program) continue;
    xml +=
        fmt::format(R"(<library name="{}" lm="{:#x}" l_addr="{:#x}" l_ld="{:#x}" lmid="0x0"/>)",
                    xml_text(paths_[i]), i + 1, objects[i].bias, raw(objects[i].dynamic_section));
  }
  return xml + "</library-list-svr4>";
}

// Refusing `delta` makes gdb ask for `new`, and keep what it has if that is empty.
std::optional<std::string> Stub::branch_trace(std::string_view annex) {
  if (annex != "all" && annex != "new") return {};
  std::string xml = R"(<btrace version="1.0">)";
  const bool is_new = std::ranges::count(delivered_, current_) == 0;
  if (annex == "all" || is_new) {
    const std::vector<History::Block>& blocks = debuggee_.history(*current_).blocks;
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
      xml +=
          fmt::format(R"(<block begin="{:#x}" end="{:#x}"/>)", raw(block->first), raw(block->last));
    }
  }
  if (is_new) delivered_.push_back(current_);
  return xml + "</btrace>";
}

}  // namespace ptsb::report::gdb
