#include "plugin/context.hpp"

#include <algorithm>
#include <cstdio>

#include "plugin/boundary.hpp"

namespace ptsb::plugin {
namespace {

// libipt keeps an image's sections in a list, so adding many takes quadratic time. Past this
// number, a section is added only when the decoder first reads from it. That read yields no section
// id, so this is not done for a caller who gave a section cache and needs the ids.
constexpr std::size_t most_sections_up_front = 1024;

// The bytes that the file has for [begin, end) of a mapping; of size 0 if it has none.
Section section_of(const model::Mapping& mapping, Address begin, Address end) {
  const FileOrigin& origin = origin_of(mapping);
  const std::uint64_t offset = mapping.offset_of(begin);
  if (!origin.file || offset < origin.offset || offset >= origin.file->size) return {};
  return {origin.file->path.c_str(), offset, std::min(end - begin, origin.file->size - offset),
          raw(begin)};
}

Section section_of(const model::Mapping& mapping) {
  return section_of(mapping, mapping.begin, mapping.end);
}

}  // namespace
}  // namespace ptsb::plugin

using ptsb::model::Address;
using ptsb::model::Mapping;

pt_image& pt_sb_context::image() {
  if (filled_) return *image_;
  start_image();
  filled_ = true;  // the notifier may ask for the image too
  try {
    fill_image();
  } catch (...) {
    filled_ = false;
    throw;
  }
  return *image_;
}

pt_image& pt_sb_context::image_to_run() {
  pt_image& result = image();
  shared_->sections.keep_mapped(used_caches_);
  return result;
}

int pt_sb_context::map(std::shared_ptr<const ptsb::plugin::FileOrigin> origin) {
  const Address begin = origin->begin;
  const Address end = origin->end;
  if (abi == ptsb::plugin::Abi::unknown && origin->file) abi = origin->file->abi;
  if (begin >= end) return 0;
  const Mapping mapping{begin, end, std::move(origin)};
  const ptsb::model::AddressSpace space = process_->space.with(mapping.origin);
  int status = 0;
  if (filled_) {
    if (sections_added_ >= ptsb::plugin::most_sections_up_front) serve_on_demand();
    // libipt itself replaces what a new section covers, so only the rest of the range is removed.
    std::uint64_t covered = 0;
    if (!on_demand_) {
      status = add_to_image(mapping);
      if (status > 0) covered = ptsb::plugin::section_of(mapping).size;
    }
    remove_from_image(begin + covered, end);
    in_image_ = on_demand_ ? in_image_.without(begin, end) : space;
  }
  process_->space = space;
  return std::min(status, 0);
}

void pt_sb_context::unmap(Address begin, Address end) {
  remove_from_image(begin, end);
  in_image_ = in_image_.without(begin, end);
  process_->space = process_->space.without(begin, end);
}

void pt_sb_context::look_up() {
  start_image();
  looked_up_ = true;
}

void pt_sb_context::hold() {
  image();  // now, as the caller's cache may be freed before the image is asked for
  looked_up_ = true;
  if (holds_++ == 0) held_ = shared_from_this();
}

bool pt_sb_context::release() {
  if (holds_ == 0) return false;
  if (--holds_ == 0) {
    const auto last = std::move(held_);
  }
  return true;
}

void pt_sb_context::start_image() {
  if (image_) return;
  char name[sizeof "pid-ffffffff"];
  std::snprintf(name, sizeof name, "pid-%x", pevent::raw(process_->pid));
  ptsb::plugin::Image image = ptsb::plugin::make_image(name);
  if (pt_image_copy(image.get(), shared_->kernel.get()) != 0) throw std::bad_alloc();
  image_ = std::move(image);
}

void pt_sb_context::fill_image() {
  // An earlier try may have run out of memory half way.
  remove_from_image(Address{0}, Address{~0ULL});
  in_image_ = {};
  const ptsb::model::AddressSpace space = process_->space;
  std::size_t sections = 0;
  space.for_each([&](const Mapping& mapping) {
    if (ptsb::plugin::origin_of(mapping).file) ++sections;
  });
  if (sections > ptsb::plugin::most_sections_up_front) serve_on_demand();
  if (on_demand_) return;
  in_image_ = space;
  space.for_each([&](const Mapping& mapping) {
    const int status = add_to_image(mapping);
    if (status >= 0) return;
    const ptsb::plugin::FileOrigin& origin = ptsb::plugin::origin_of(mapping);
    shared_->report(status, (origin.channel ? *origin.channel : origin.name).c_str(),
                    origin.record_offset);
  });
}

void pt_sb_context::serve_on_demand() {
  if (on_demand_ || shared_->sections.callers() != nullptr) return;
  on_demand_ = true;
  const auto read = [](std::uint8_t* buffer, std::size_t size, const pt_asid*,
                       std::uint64_t address, void* self) {
    return ptsb::plugin::guarded([&] {
      return static_cast<pt_sb_context*>(self)->add_on_demand_and_read(buffer, size,
                                                                       Address{address});
    });
  };
  pt_image_set_callback(image_.get(), read, this);
}

// The section's id, 0 if the mapping has no bytes, or an error.
int pt_sb_context::add_to_image(const Mapping& mapping) {
  const ptsb::plugin::Section section = ptsb::plugin::section_of(mapping);
  if (section.size == 0) return 0;
  ++sections_added_;
  return shared_->sections.add(*image_, used_caches_, section);
}

void pt_sb_context::remove_from_image(Address begin, Address end) {
  if (begin >= end) return;
  in_image_.for_each(
      [&](const Mapping& old) {
        const ptsb::plugin::Section section =
            ptsb::plugin::section_of(old, std::max(begin, old.begin), std::min(end, old.end));
        if (section.size != 0) ptsb::plugin::remove_section(*image_, section);
      },
      begin, end);
}

int pt_sb_context::add_on_demand_and_read(std::uint8_t* buffer, std::size_t size, Address address) {
  const Mapping* mapping = process_->space.find(address);
  if (mapping == nullptr || address - mapping->begin >= ptsb::plugin::section_of(*mapping).size) {
    return -pte_nomap;
  }
  auto fragment = std::make_shared<ptsb::plugin::FileOrigin>(ptsb::plugin::origin_of(*mapping));
  fragment->offset = mapping->offset_of(mapping->begin);
  fragment->begin = mapping->begin;
  fragment->end = mapping->end;
  in_image_ = in_image_.with(std::move(fragment));
  const int id = add_to_image(*mapping);
  return id < 0 ? id : shared_->sections.read(id, buffer, size, pevent::raw(address));
}
