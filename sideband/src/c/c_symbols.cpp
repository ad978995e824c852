// The C functions that give an instruction's file, function and source line.
#include "c/c_values.hpp"

const char* ptsb_file_name(const ptsb_file* file) {
  return file != nullptr ? reinterpret_cast<const ptsb::CodeFile*>(file)->name.c_str() : nullptr;
}

int ptsb_recording_symbol(const ptsb_recording* recording, ptsb_point point, ptsb_symbol* symbol) {
  if (recording == nullptr || !ptsb::c::is_fillable(symbol)) return ptsb::c::bad_argument();
  return ptsb::c::worded([&] {
    const ptsb::CodePoint at = ptsb::c::point_of(point);
    const ptsb::Symbol found = recording->symbols.symbol(at);
    return ptsb::plugin::write_gated(
        symbol,
        {.function = found.function->name.c_str(),
         .offset = found.offset,
         .elf_address = ptsb::raw(recording->symbols.elf_address(at).value_or(ptsb::Address{}))});
  });
}

int ptsb_recording_source(const ptsb_recording* recording, ptsb_point point, size_t level,
                          ptsb_source* source) {
  if (recording == nullptr || !ptsb::c::is_fillable(source)) return ptsb::c::bad_argument();
  return ptsb::c::worded([&]() -> int {
    const auto lines = recording->symbols.source(ptsb::c::point_of(point));
    if (level >= lines.size()) return -pte_eos;
    const std::lock_guard lock(recording->mutex);
    const auto kept = [&](const std::string& text) {
      return recording->texts.insert(text).first->c_str();
    };
    const ptsb::SourceLine& line = lines[level];
    return ptsb::plugin::write_gated(
        source, {.function = kept(line.function), .file = kept(line.file), .line = line.line});
  });
}
