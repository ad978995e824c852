// A program that wants its code on huge pages maps anonymous memory over it, and copies it back.
#pragma once

#include "model/address_space.hpp"

namespace ptsb::flow {

// The origin with its `copy_of` set, if it is anonymous memory that replaces a file's code in
// `before`. Otherwise the same origin.
std::shared_ptr<const model::Origin> with_copied_file(std::shared_ptr<const model::Origin> origin,
                                                      const model::AddressSpace& before);

}  // namespace ptsb::flow
