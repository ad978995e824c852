// The one bounds-checked cursor, and the visitor that reads.
//
// Each layout is described once, by an overload `describe(visitor, value)` that names the fields in
// order. Decoder, Encoder and FieldPrinter all have the members below. Where a member takes a value
// beside a size, the Decoder ignores it and returns what the bytes say; the others return it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "record/wire.hpp"

namespace pevent {

// The first failure sticks, and later reads give zeros.
class Decoder {
 public:
  static constexpr bool reading = true;

  // Positions and alignment count from the start of `bytes`.
  Decoder(Bytes bytes, const Layout& layout, std::size_t position = 0)
      : layout(layout), bytes_(bytes), position_(std::min(position, bytes.size())) {}
  Decoder(Bytes, Layout&&, std::size_t = 0) = delete;

  const Layout& layout;

  template <class T>
  void operator()(const char* name, T& value) {
    if constexpr (Scalar<T>) {
      const u8* at = take(name, sizeof value);
      value = at != nullptr ? load<T>(at, layout.order) : T{};
    } else {
      describe(*this, value);
    }
  }

  // A number that is best shown in hex.
  template <Scalar T>
  void hex(const char* name, T& value) {
    (*this)(name, value);
  }

  void bit_fields(const char* name, u64& value, BitFields widths) {
    (*this)(name, value);
    if (layout.order == ByteOrder::big) value = repack(value, widths, ByteOrder::big);
  }

  // The stored length of something that follows.
  template <class Width>
  u64 count(const char* name, Width stored, u64 /*actual*/) {
    (*this)(name, stored);
    return stored;
  }

  // How many items of that size fill the rest.
  [[nodiscard]] u64 rest(std::size_t item_size, u64 /*actual*/) const {
    return remaining() / item_size;
  }
  // Whether a part that older writers lack is there.
  [[nodiscard]] bool more(std::size_t size, bool /*present*/ = true) const {
    return remaining() >= size;
  }

  // Grows item by item, so that no allocation follows a count that the bytes cannot back.
  template <class T, class Each>
  void list(const char* name, std::vector<T>& items, u64 count, Each each) {
    items.clear();
    if (count > remaining()) return fail(name, runs_past);
    while (items.size() < count && ok()) each(items.emplace_back());
  }
  template <class T>
  void list(const char* name, std::vector<T>& items, u64 count) {
    list(name, items, count, [&](T& item) { (*this)(name, item); });
  }

  // Exactly `size` bytes; writing fills up with zeros.
  void bytes(const char* name, Bytes& value, u64 size) {
    const u8* at = take(name, size);
    value = at != nullptr ? Bytes(at, size) : Bytes();
  }

  // Text in a field of `size` bytes, up to the first zero if there is one.
  void chars(const char* name, std::string_view& value, u64 size) {
    Bytes field;
    bytes(name, field, size);
    value = as_text(field).substr(0, as_text(field).find('\0'));
  }

  // Terminated text, padded to a multiple of `unit`.
  void text(const char* name, std::string_view& value, std::size_t unit = 8) {
    const std::string_view rest = as_text(bytes_.subspan(position_));
    const std::size_t length = rest.find('\0');
    if (length == std::string_view::npos) return fail(name, unterminated);
    value = {rest.data(), length};
    position_ += length;
    pad(padded(length + 1, unit) - length);
  }

  void reserved(u64 size) { take("reserved", size); }
  // Some writers leave out the padding at the end.
  void pad(u64 size) { position_ += std::min<u64>(size, remaining()); }
  void align() { pad(padded(position_) - position_); }

  void require(bool holds, const char* name, const char* otherwise) {
    if (!holds) fail(name, otherwise);
  }

  [[nodiscard]] bool ok() const { return problem_ == nullptr; }
  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] std::size_t remaining() const { return bytes_.size() - position_; }
  [[nodiscard]] ErrorCode code() const {
    return problem_ == runs_past || problem_ == unterminated ? ErrorCode::truncated
                                                             : ErrorCode::malformed;
  }
  [[nodiscard, gnu::noinline]] std::string cause() const {
    return std::string(field_) + " " + problem_;
  }

 private:
  static constexpr char runs_past[] = "runs past the end";
  static constexpr char unterminated[] = "has no terminator";

  const u8* take(const char* name, u64 size) {
    if (size > remaining()) [[unlikely]] {
      fail(name, runs_past);
      return nullptr;
    }
    position_ += size;
    return bytes_.data() + position_ - size;
  }

  void fail(const char* name, const char* problem) {
    if (ok()) {
      field_ = name;
      problem_ = problem;
    }
    position_ = bytes_.size();
  }

  Bytes bytes_;
  std::size_t position_;
  const char* field_ = nullptr;
  const char* problem_ = nullptr;
};

}  // namespace pevent
