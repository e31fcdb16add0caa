package sheaf

/**
 * A call has failed. Unless this is a [RefusedException], the library itself has, and the call may or may not have
 * taken effect.
 */
public open class SheafException internal constructor(message: String) : Exception(message)
