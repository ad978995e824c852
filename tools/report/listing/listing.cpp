#include "report/listing/listing.hpp"

#include <fmt/core.h>

#include "report/json_parts.hpp"
#include "report/line_buffer.hpp"
#include "report/listing/block_texts.hpp"
#include "report/listing/recent_lines.hpp"
#include "sideband/lookup_cache.hpp"

namespace ptsb::report {
namespace {

using Unit = ListingOptions::Unit;

class Listing {
 public:
  Listing(const Symbols& symbols, const ListingOptions& options, BlockTexts texts)
      : symbols_(symbols),
        options_(options),
        writer_(symbols, options.fields, options.json, options.palette),
        texts_(std::move(texts)) {
    const Fields& fields = options.fields;
    starts_with_code_ = !options.json && !fields.time && !fields.cpu && !fields.comm &&
                        !fields.pid && !fields.tid && !fields.ip;
    if (options.unit == Unit::instruction && !fields.describes_code() && !starts_with_code_)
      line_end_.emplace(writer_.code({}, {}, {}) + (options.json ? "}\n" : "\n"));
    if (!fields.time && options.unit != Unit::branch && !line_end_) recent_.emplace();
  }

  void format(const Item& item, std::string& out) {
    if (const auto* batch = std::get_if<Batch>(&item)) return format_batch(*batch, out);
    if (options_.start == Time{}) return format_note(item, out);
    Item shifted = item;
    std::visit([&](auto& some) { some.place.time = shown(some.place.time); }, shifted);
    format_note(shifted, out);
  }

 private:
  [[nodiscard]] Time shown(Time time) const {
    return Time{raw(std::max(time, options_.start)) - raw(options_.start)};
  }

  // A gap or an event.
  void format_note(const Item& item, std::string& out) {
    if (const auto* gap = std::get_if<Gap>(&item)) {
      out += options_.json ? gap_json(*gap) : gap_line(*gap, options_.palette);
      return;
    }
    const auto& event = std::get<Event>(item);
    const CodePoint point{event.from.value_or(Address{}), event.file, event.file_offset,
                          event.place.thread.pid};
    if (!is_shown(event, point)) return;
    const auto symbol = event.file != nullptr && event.kind == Event::Kind::ptwrite
                            ? std::optional(symbols_.symbol(point))
                            : std::nullopt;
    if (options_.json) {
      Json json(out);
      add_event(json.begin_object(), event);
      if (symbol) {
        json.member("symbol", symbol->function->name)
            .key("offset")
            .hex(symbol->offset)
            .member("file", event.file->name);
      }
      json.end_object().end_line();
    } else {
      out += event_line(event, options_.palette,
                        symbol ? ": " + symbol_text(*symbol) + " (" + file_of(point) + ')' : "");
    }
  }

  [[nodiscard]] bool is_shown(const Event& event, const CodePoint& point) const {
    if (options_.events || event.kind == Event::Kind::sideband ||
        event.kind == Event::Kind::explanation)
      return true;
    const bool is_branch =
        event.kind == Event::Kind::interrupt || event.kind == Event::Kind::transaction_abort;
    // With no instruction to show for it, a PTWRITE is all that such trace holds.
    const bool stands_alone = event.kind == Event::Kind::ptwrite && event.file != nullptr;
    return (stands_alone || (is_branch && options_.unit == Unit::branch)) &&
           (!options_.filter || options_.filter->selects(symbols_, point));
  }

  void format_batch(const Batch& batch, std::string& out) {
    static constexpr std::array types{"instruction", "branch", "block"};
    const bool marked = batch.doubt != Doubt::none && !options_.json;
    if (marked) {
      Place place = batch.place;
      place.time = shown(place.time);
      out += doubt_opening(place, batch.doubt, options_.palette);
    }
    process_ = batch.place.thread.pid;
    opening_ = writer_.opening(types.at(raw(options_.unit)), batch.doubt);
    after_time_ = writer_.after_time(batch.place);
    set_time(batch.runs.front().time);
    options_.filter ? add_selected_runs(batch, out) : add_runs(batch, out);
    out += lines_.take();
    if (marked) out += doubt_closing(batch.place, options_.palette);
  }

  void add_runs(const Batch& batch, std::string& out) {
    for (const Run& run : batch.runs) {
      if (options_.fields.time && run.time != time_) set_time(run.time);
      if (recent_) {
        recent_->append(run, lines_, [&] { add_lines(run, run.address); });
      } else if (options_.unit != Unit::branch) {
        add_lines(run, run.address);
      } else {
        add_branch(batch, run);
      }
      if (lines_.is_full()) out += lines_.take();
    }
  }

  // A branch counts where it starts, and a block if any of its instructions does.
  void add_selected_runs(const Batch& batch, std::string& out) {
    for (const Run& run : batch.runs) {
      const std::vector<bool>& selected =
          selected_.get(run.block, run.address, [&] { return select(run); });
      if (selected.empty()) continue;
      if (options_.fields.time && run.time != time_) set_time(run.time);
      if (options_.unit == Unit::branch) {
        if (selected.back()) add_branch(batch, run);
      } else {
        add_lines(run, run.address,
                  [&](std::size_t line) { return options_.unit == Unit::block || selected[line]; });
      }
      if (lines_.is_full()) out += lines_.take();
    }
  }

  // For each instruction; empty if none is selected.
  [[nodiscard]] std::vector<bool> select(const Run& run) const {
    std::vector<bool> selected;
    const CodePoint first = first_instruction(run, process_);
    for_each_instruction(run, [&](Address address, Bytes) {
      selected.push_back(options_.filter->selects(symbols_, first + (address - run.address)));
    });
    if (std::find(selected.begin(), selected.end(), true) == selected.end()) selected.clear();
    return selected;
  }

  void set_time(Time time) {
    time_ = time;
    char* const begin = lines_.reserve(opening_.size() + 2 * copy_size + after_time_.size());
    char* out = put_text(begin, opening_);
    if (options_.fields.time)
      out = options_.json ? put_decimal(out, raw(shown(time))) : put_seconds(out, raw(shown(time)));
    const std::string_view prefix(begin, put_text(out, after_time_));
    if (recent_ && prefix != std::string_view(prefix_.data(), prefix_.size())) recent_->forget();
    prefix_.assign(prefix);
  }

  // `address` is that of the first line.
  void add_lines(const Run& run, Address address) {
    add_lines(run, address, [](std::size_t) { return true; });
  }
  void add_lines(const Run& run, Address address, const auto& is_selected) {
    if (line_end_) return add_addresses(run, is_selected);
    const BlockText& lines = texts_.get(run.block, options_.fields.disasm ? run.address : Address{},
                                        [&] { return describe(run); });
    // Locals, since the compiler must assume that writing text changes members.
    const char* const prefix = prefix_.data();
    const std::size_t prefix_size = prefix_.size();
    const bool with_address = options_.fields.ip;
    const char* text = lines.text.data();
    const std::uint8_t* length = run.block->lengths;

    char* out = lines_.reserve(lines.sizes.size() * (prefix_size + 16) + lines.text.size());
    for (const std::uint32_t size : lines.sizes) {
      if (is_selected(static_cast<std::size_t>(length - run.block->lengths))) {
        out = put(out, prefix, prefix_size);
        if (with_address) out = put_hex(out, raw(address));
        out = put(out, text, size);
      }
      text += size;
      address = address + *length++;
    }
    lines_.advance(out);
  }

  void add_addresses(const Run& run, const auto& is_selected) {
    const char *const prefix = prefix_.data(), *const end = line_end_->data();
    const std::size_t prefix_size = prefix_.size(), end_size = line_end_->size();
    const bool with_address = options_.fields.ip;
    const std::span lengths(run.block->lengths, run.block->count);
    std::uint64_t address = raw(run.address);
    char* out = lines_.reserve(lengths.size() * (prefix_size + 16 + end_size));
    for (std::size_t line = 0; line < lengths.size(); address += lengths[line++]) {
      if (!is_selected(line)) continue;
      out = put(out, prefix, prefix_size);
      if (with_address) out = put_hex(out, address);
      out = put(out, end, end_size);
    }
    lines_.advance(out);
  }

  void add_branch(const Batch& batch, const Run& run) {
    const Run* const next = &run != &batch.runs.back() ? &run + 1 : nullptr;
    const std::optional<Address> to = next != nullptr ? next->address : batch.next;
    const Ending ending = run.block->ending;
    const bool falls_through = !to || *to == run.address + run.block->size;
    if (ending == Ending::none || (ending == Ending::conditional && falls_through && to)) return;
    add_lines(run, last_instruction(run).address);

    const bool with_address = options_.fields.ip;
    if (to && with_address) {
      char* out = put_text(lines_.reserve(32), options_.json ? R"(,"to":"0x)" : " ");
      lines_.advance(put_hex(out, raw(*to)));
    }
    if (next != nullptr) {
      lines_.append(target_texts_.get(
          next->block, {}, [&] { return writer_.target(first_instruction(*next, process_)); }));
    } else if (to) {
      lines_.append(writer_.target({.address = *to, .process = process_}));
    } else if (!options_.json) {
      lines_.append(" ?");
    }
    lines_.append(options_.json ? "}\n" : "\n");
  }

  [[nodiscard]] BlockText describe(const Run& run) const {
    const Block& block = *run.block;
    std::string all;
    std::vector<std::uint32_t> sizes;
    const auto add = [&](const CodePoint& point, Bytes bytes, const std::string& end) {
      std::string line = writer_.code(point, bytes, block.mode) + end;
      if (starts_with_code_) line = escape_leading_hash(line.substr(line.find_first_not_of(' ')));
      sizes.push_back(static_cast<std::uint32_t>(line.size()));
      all += line;
    };

    const CodePoint first = first_instruction(run, process_);
    const Bytes bytes(block.bytes, block.size);
    const bool json = options_.json;
    if (options_.unit == Unit::instruction) {
      for_each_instruction(run, [&](Address address, Bytes instruction) {
        add(first + (address - run.address), instruction, json ? "}\n" : "\n");
      });
    } else if (options_.unit == Unit::branch) {
      add(last_instruction(run, process_), bytes.last(block.lengths[block.count - 1]),
          json ? fmt::format(R"(,"kind":"{}")", name(block.ending))
               : fmt::format(" {} =>", name(block.ending)));
    } else {
      add(first, bytes.first(block.lengths[0]),
          json ? fmt::format(R"(,"instructions":{},"size":{},"ending":"{}"}})"
                             "\n",
                             block.count, block.size, name(block.ending))
               : fmt::format(" {}, {}\n", counted(block.count, "instruction"), name(block.ending)));
    }
    return {Padded(std::move(all)), std::move(sizes)};
  }

  Symbols symbols_;
  ListingOptions options_;
  FieldWriter writer_;
  bool starts_with_code_ = false;
  std::optional<Padded> line_end_;  // what follows the address, if that is the same for all code
  BlockTexts texts_;
  LookupCache<std::string> target_texts_;
  LookupCache<std::vector<bool>> selected_;

  std::string opening_, after_time_;
  Pid process_ = no_pid;
  Time time_{};
  Padded prefix_;
  std::optional<RecentLines> recent_;
  LineBuffer lines_;
};

}  // namespace

std::function<Flow::Format()> listing_formats(const Symbols& symbols,
                                              const ListingOptions& options) {
  return [=, texts = std::make_shared<const BlockTexts>()]() -> Flow::Format {
    return [listing = std::make_shared<Listing>(symbols, options, texts->for_another_job())](
               const Item& item, std::string& out) { listing->format(item, out); };
  };
}

}  // namespace ptsb::report
