"""Decision trees and forests, grown by one split search over ranked features."""
